package web

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/problem"
)

// phrase is a message in the pages' own words, with links to what it names.
type phrase []part

type part struct {
	Text string `json:"text"`
	Link string `json:"link,omitempty"`
}

func say(format string, args ...any) phrase { return phrase{{Text: fmt.Sprintf(format, args...)}} }

func (p phrase) link(words, address string) phrase { return append(p, part{words, address}) }

func (p phrase) String() (whole string) {
	for _, part := range p {
		whole += part.Text
	}
	return whole
}

// controlName is a form's field: its id, and its label.
type controlName struct{ id, label string }

// controlsByOption finds the field that does what a flag does, and controlsByKey what a job file's key does.
var (
	controlsByOption = map[string]controlName{
		"skip-invalid": {"skip_invalid", "Skip invalid rows"}, "header-row": {"header_row", "Header row"}, "no-header": {"no_header", "The first row is data"},
		"all-rows": {"all_rows", "Keep totals, units and repeated headers as rows"},
		"encoding": {"encoding", "Encoding"}, "delimiter": {"delimiter", "Delimiter"}, "sheet": {"sheet", "Sheet"}, "id-field": {"identity_field", "Column that names each row"},
		"max-output-tokens": {"max_output_tokens", "Longest reply"}, "budget": {"budget", "Budget"}, "deadline": {"deadline", "Deadline"}, "delivery": {"delivery", "Delivery"},
		"timeout": {"timeout_seconds", "Time for a call"}, "fallback-profile": {"fallback_profile", "Model for retries"}, "dedupe": {"dedupe", "Ask identical prompts once"},
		"fresh": {"fresh", "Ask afresh"}, "model": {"model", "Model"}, "system": {"system", "System prompt"}, "schema": {"output-fields", "What to get back"},
		"pack": {"pack", "Rows in each call"}, "agree": {"agree", "Agreement with the model"}, "split": {"split", "Cut long texts"}, "confidence": {"confidence", "Confidence"},
		"votes": {"confidence", "Confidence: the majority of"}, "pilot": {"pilot", "Rows for a pilot"}, "field": {"field", "Answer field"},
		"gold": {"gold", "Column with the right answers"}, "where": {"where", "Condition"}, "explode": {"explode", "A line for each"},
		"export-of": {"export_of", "Exported from"},
	}
	controlsByKey = map[string]controlName{
		"max_output_tokens": controlsByOption["max-output-tokens"], "timeout_seconds": controlsByOption["timeout"], "fallback_profile": controlsByOption["fallback-profile"],
		"global_budget": controlsByOption["budget"], "global_budget.cost_usd": controlsByOption["budget"], "output_schema": controlsByOption["schema"],
		"system_prompt": controlsByOption["system"], "prompt_template": {"prompt", "Prompt"}, "max_retries": {"max_retries", "Retries for a row"},
		"budget_tokens": {"budget_tokens", "Budget in tokens"}, "global_budget.tokens": {"budget_tokens", "Budget in tokens"},
		"budget_calls": {"budget_calls", "Budget in calls"}, "global_budget.model_calls": {"budget_calls", "Budget in calls"},
		"header_row": controlsByOption["header-row"], "schema_override": {"schema_override", "Column types"}, "concurrency": {"concurrency", "Calls at once"},
		"budget": controlsByOption["budget"], "deadline": controlsByOption["deadline"], "delivery": controlsByOption["delivery"], "pilot": controlsByOption["pilot"],
		"pack": controlsByOption["pack"], "agree": controlsByOption["agree"], "split": controlsByOption["split"], "model": controlsByOption["model"],
	}
	// pagesByCommand finds the page that does what a command does. A path follows the batch's, unless it starts with a slash.
	pagesByCommand = map[string]struct{ label, path string }{
		"start": {"Start", ""}, "resume": {"Resume", ""}, "pause": {"Pause", ""}, "cancel": {"Cancel", ""}, "retry": {"Retry", ""}, "show": {"Overview", ""},
		"items": {"Items", "items"}, "report": {"Report", "report"}, "correct": {"Review", "review"}, "audit": {"Blind audit", "review?queue=audit"},
		"delete": {"Delete", "delete"}, "list": {"Batches", "/batches"}, "datasets": {"Data", "/datasets"}, "models": {"Models", "/models"},
	}
	// keyName matches a key with an underscore anywhere, and a plain word only where it is what the message is about.
	keyName = regexp.MustCompile(`\b[a-z]+_[a-z_]+(\.[a-z_]+)?\b|^[a-z]+\b`)
	marker  = regexp.MustCompile("\x00([0-9]+)\x00")
	verbs   = strings.NewReplacer("pass \x00", "use \x00", "type: \x00", "use \x00", "with: \x00", "with \x00", "add \x00", "use \x00")
)

// place is where a message is read.
type place struct {
	// form is the address of the page with the fields, or "" for the present one.
	form string
	// inJobFile keeps the names that a job file has.
	inJobFile bool
}

func placeOf(address string) place {
	path, _, _ := strings.Cut(address, "?")
	if form, isPrice := strings.CutSuffix(path, "/price"); isPrice {
		return place{form: form}
	}
	return place{}
}

// word puts a form's words, and links, in place of flags, keys and commands.
func (at place) word(m problem.Message) (worded phrase) {
	var links phrase
	mark := func(p part) string {
		links = append(links, p)
		return fmt.Sprintf("\x00%d\x00", len(links)-1)
	}
	m.Text = strings.ReplaceAll(m.Text, "\x00", "")
	marked := verbs.Replace(m.Worded(func(r problem.Remedy) string {
		if p := at.remedy(r); p.Text != "" {
			return mark(p)
		}
		return ""
	}))
	marked = keyName.ReplaceAllStringFunc(marked, func(key string) string {
		isSubject := strings.HasPrefix(marked, key+":") || strings.HasPrefix(marked, key+" must ")
		if c, known := controlsByKey[key]; known && !at.inJobFile && (isSubject || strings.Contains(key, "_")) {
			return mark(part{"“" + c.label + "”", at.form + "#" + c.id})
		}
		return key
	})
	done := 0
	for _, found := range marker.FindAllStringSubmatchIndex(marked, -1) {
		n, _ := strconv.Atoi(marked[found[2]:found[3]])
		worded, done = append(worded, part{Text: marked[done:found[0]]}, links[n]), found[1]
	}
	return append(worded, part{Text: marked[done:]})
}

// remedy is zero for what only the server's operator can do.
func (at place) remedy(r problem.Remedy) part {
	if c, known := controlsByOption[r.Option]; known && (!at.inJobFile || r.Option == "fresh") {
		return part{strings.TrimSpace("“" + c.label + "” " + r.Value), at.form + "#" + c.id}
	}
	if r.Option != "" && !strings.HasPrefix(r.Option, "allow-") {
		key := cmp.Or(map[string]string{"attach": "attachments", "timeout": "timeout_seconds", "schema": "output_schema", "input-format": "format"}[r.Option], strings.ReplaceAll(r.Option, "-", "_"))
		return part{Text: "“" + strings.TrimSuffix(key+": "+r.Value, ": ") + "” in a job file"}
	}
	words := slices.DeleteFunc(slices.Clone(r.Command), func(word string) bool { return word == "tranche" })
	if len(words) == 0 {
		return part{}
	}
	switch page, known := pagesByCommand[words[0]]; {
	case strings.HasPrefix(page.path, "/"):
		return part{"“" + page.label + "”", page.path}
	case known && len(words) > 1:
		return part{"“" + page.label + "”", strings.TrimSuffix("/batches/"+url.PathEscape(words[1])+"/"+page.path, "/")}
	}
	return part{}
}

func (at place) words(messages []problem.Message) (all []phrase) {
	for _, m := range messages {
		all = append(all, at.word(m))
	}
	return all
}
