package job

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/model"
)

// ValidateParams checks the temperature, and that Extra sets nothing on which
// budgets, approvals or validation rest.
func ValidateParams(params model.Params) error {
	err := within("temperature", params.Temperature, 0, 2)
	for _, key := range slices.Sorted(maps.Keys(params.Extra)) {
		err = cmp.Or(err, document.Under("extra", validateExtra(key, gjson.ParseBytes(params.Extra[key]))))
	}
	return problem.Default(problem.InvalidJob, err)
}

func validateExtra(key string, value gjson.Result) error {
	var name string
	// Some clients read dots in a key as a path.
	for name = range strings.SplitSeq(strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(key)), ".") {
		if why := whyReserved(name); why != "" {
			return document.Faultf(key, "extra cannot set %s", why)
		}
	}
	switch name {
	case "metadata", "requestmetadata", "labels", "logitbias", "chattemplatekwargs", "reasoning", "thinking":
		// Keys in these are the user's own, or share out the cap without lifting it.
		return nil
	case "generationconfig", "inferenceconfig", "outputconfig", "text":
		if !value.IsObject() {
			return document.Faultf(key, "must be a mapping, since it also holds the output cap or the answer's format")
		}
	}
	if !value.IsObject() {
		return nil
	}
	for inner, member := range value.ForEach {
		if err := validateExtra(inner.Str, member); err != nil {
			return document.Under(key, err)
		}
	}
	return nil
}

// whyReserved knows each provider's names, in lower case without separators.
func whyReserved(name string) string {
	switch name {
	case "model", "models", "modelid", "fallbacks":
		return "the model; use the model field"
	case "messages", "input", "contents", "prompt", "system", "systeminstruction", "instructions",
		"previousresponseid", "conversation", "cachedcontent":
		return "the messages; use prompt_template, system_prompt or cached_prompts"
	case "tools", "toolchoice", "toolconfig", "functions", "functioncall", "mcpservers":
		return "tools; use allowed_tools"
	case "n", "ncmpl", "candidatecount", "bestof":
		return "the number of answers; each call asks for one"
	case "stream", "streamoptions", "background":
		return "how the reply is delivered; remove it"
	case "responseformat", "format", "outputformat", "textformat", "responseschema", "responsejsonschema",
		"responsemimetype", "jsonschema", "guidedjson", "structuredoutputs":
		return "the response format; use output_schema"
	case "maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens", "maxtokenstosample",
		"maxtokencount", "maxgenlen", "maxlength", "npredict", "numpredict":
		return "the output cap, which budgets rely on; use the job's max_output_tokens"
	}
	return ""
}
