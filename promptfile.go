package tranche

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

// filedPrompt is one entry of a prompts file.
type filedPrompt struct {
	Prompt         string          `json:"prompt"`
	SystemPrompt   string          `json:"system_prompt"`
	CachedPrompts  []string        `json:"cached_prompts"`
	Tools          []string        `json:"tools"`
	ResponseSchema json.RawMessage `json:"response_schema"`
	SaveAs         string          `json:"save_as"`
	Model          string          `json:"model"`
	Params         model.Params    `json:"params"`
}

// LoadPrompts reads a YAML or JSON file of prompts, and returns them by name:
//
//	en:
//	  summarize:
//	    cached_prompts: ["You review Go code."]
//	    prompt: "Summarize %{path}"
//	    tools: [read_file]
//	    response_schema:
//	      summary: {type: string, description: One sentence}
//
// The top level has one language, or else "en" is read. A name under tools is that
// of a built-in tool or of one of funcs. An entry may also have system_prompt,
// save_as, model and params.
func LoadPrompts(fsys fs.FS, name string, funcs ...Tool) (map[string]Prompt, error) {
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, invalid("cannot read the prompts: %w", err)
	}
	doc, err := document.Parse(name, data)
	if err != nil {
		return nil, invalid("%w", err)
	}
	prompts, err := readPrompts(doc, funcs)
	if err != nil {
		return nil, invalid("%w", doc.Locate(err))
	}
	return prompts, nil
}

func readPrompts(doc *document.Document, funcs []Tool) (map[string]Prompt, error) {
	language := "en"
	if len(doc.Root.Children) == 1 {
		language = doc.Root.Children[0].Key
	}
	top := doc.Root.Get(language)
	if misplaced := top.Get("prompt"); top == nil || misplaced != nil && misplaced.IsText() {
		return nil, fmt.Errorf("the prompts must stand under a language; begin the file with %q", "en:")
	}
	var languages map[string]map[string]filedPrompt
	if err := doc.Decode(&languages, document.Options{}); err != nil {
		return nil, err
	}
	prompts := map[string]Prompt{}
	for _, name := range slices.Sorted(maps.Keys(languages[language])) {
		filed := languages[language][name]
		prompt, err := filed.prompt(funcs)
		if err != nil {
			return nil, document.Under(language+"."+name, err)
		}
		prompts[name] = prompt
	}
	return prompts, nil
}

func (f *filedPrompt) prompt(funcs []Tool) (Prompt, error) {
	p := Prompt{Template: f.Prompt, System: f.SystemPrompt, Cached: f.CachedPrompts, SaveAs: f.SaveAs, Model: f.Model, Params: f.Params}
	if f.Prompt == "" {
		return p, document.Faultf("prompt", "is missing; say what the model is asked")
	}
	for _, name := range f.Tools {
		if at := slices.IndexFunc(funcs, func(t Tool) bool { return t.fn.Name == name }); at >= 0 {
			p.Funcs = append(p.Funcs, funcs[at])
		} else {
			p.Tools = append(p.Tools, name)
		}
	}
	if f.ResponseSchema == nil {
		return p, nil
	}
	expanded, err := responseSchema(f.ResponseSchema)
	if err == nil {
		_, err = schema.Compile(expanded)
	}
	p.Schema = string(expanded)
	return p, document.Under("response_schema", err)
}

// responseSchema expands shorthand, or a mapping from each field to its schema.
// Such a field is required unless it says "required: false".
func responseSchema(written json.RawMessage) (json.RawMessage, error) {
	if value := gjson.ParseBytes(written); !value.IsObject() || value.Get("type").Type == gjson.String {
		return schema.Expand(record.Value(written).Text())
	}
	fields, required := record.Parse(written), []string{}
	for i, field := range fields {
		keywords := record.Parse([]byte(field.Value))
		if keywords == nil {
			return nil, document.Faultf(field.Name, "must be a schema, such as {type: string}")
		}
		written, _ := keywords.Get("required")
		flag := written.Text()
		if flag == "true" || flag == "false" {
			fields[i].Value = record.Value(without(keywords, []string{"required"}).JSON())
		}
		if flag != "false" {
			required = append(required, field.Name)
		}
	}
	names, err := marshal(required)
	return fmt.Appendf(nil, `{"type":"object","properties":%s,"required":%s,"additionalProperties":false}`, fields.JSON(), names), err
}
