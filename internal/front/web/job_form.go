package web

import (
	"cmp"
	"encoding/json"
	"net/url"
	"reflect"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

// outputField is one line of the form's list of fields.
type outputField struct{ Name, Type, Choices string }

// fieldTypes are named as in a schema's shorthand, except for the two that take choices.
var fieldTypes = []struct{ Value, Label string }{
	{"string", "Text"}, {"choice", "One of"}, {"choices", "Any of"}, {"int", "Whole number"}, {"number", "Number"}, {"bool", "Yes or no"}, {"[string]", "List of texts"},
}

func outputFields(form url.Values) (fields []outputField) {
	nth := func(name string, i int) string {
		if i >= len(form[name]) {
			return ""
		}
		return strings.TrimSpace(form[name][i])
	}
	for i := range form["field_name"] {
		if field := (outputField{nth("field_name", i), nth("field_type", i), nth("field_choices", i)}); field.Name+field.Choices != "" {
			fields = append(fields, field)
		}
	}
	return fields
}

// schemaOf goes through the shorthand, so that a form and a command line give one batch and share answers.
func schemaOf(fields []outputField) (json.RawMessage, error) {
	var parts []string
	for _, field := range fields {
		if field.Name == "" || strings.ContainsAny(field.Name, ",:{") {
			return nil, problem.New(problem.InvalidJob, "each output field needs a name, with no comma, colon or brace in it")
		}
		kind := cmp.Or(field.Type, "string")
		if strings.HasPrefix(kind, "choice") {
			var quoted []string
			for choice := range strings.FieldsFuncSeq(field.Choices, func(r rune) bool { return r == ',' || r == '|' }) {
				if choice = strings.TrimSpace(choice); choice != "" {
					quoted = append(quoted, `"`+choice+`"`)
				}
			}
			if len(quoted) < 2 {
				return nil, problem.New(problem.InvalidJob, "the output field %q needs two or more choices, with commas between them", field.Name)
			}
			if kind = strings.Join(quoted, "|"); field.Type == "choices" {
				kind = "[" + kind + "]"
			}
		}
		parts = append(parts, field.Name+": "+kind)
	}
	if parts == nil {
		return nil, nil
	}
	return schema.Expand(strings.Join(parts, ", "))
}

// jobOf reads the form's own fields. They are plain text, in which @ names no file.
func jobOf(form url.Values) (*job.Job, error) {
	in := reader{Values: form}
	j := &job.Job{Title: in.word("title"), DatasetVersionID: in.word("dataset"), Settings: in.settings()}
	j.Model, j.PromptTemplate, j.SystemPrompt = in.word("model"), in.lines("prompt"), in.lines("system")
	var err error
	j.OutputSchema, err = schemaOf(outputFields(form))
	return j, cmp.Or(in.err, err)
}

// formOf fills the form from a job or, if it cannot hold all of the job, the text of a file.
func formOf(j *job.Job) (url.Values, error) {
	form := settingsForm(j.Settings)
	for name, value := range map[string]string{"title": j.Title, "dataset": j.DatasetVersionID, "model": j.Model, "prompt": j.PromptTemplate, "system": j.SystemPrompt} {
		form.Set(name, value)
	}
	gjson.GetBytes(j.OutputSchema, "properties").ForEach(func(name, property gjson.Result) bool {
		field := fieldOf(property)
		form.Add("field_name", name.Str)
		form.Add("field_type", field.Type)
		form.Add("field_choices", field.Choices)
		return true
	})
	if again, err := jobOf(form); err == nil && saysTheSame(again, j) {
		return form, nil
	}
	source, err := fileOf(j)
	return url.Values{"mode": {"file"}, "dataset": {j.DatasetVersionID}, "source": {source}}, err
}

// saysTheSame leaves out where in a file each job was read from.
func saysTheSame(a, b *job.Job) bool {
	said := func(j *job.Job) []any {
		return []any{j.BatchID, j.Title, j.DatasetVersionID, j.Dataset, j.Definition, j.Settings}
	}
	return reflect.DeepEqual(said(a), said(b))
}

func fieldOf(property gjson.Result) outputField {
	for kind, path := range map[string]string{"choice": "enum", "choices": "items.enum"} {
		var choices []string
		for _, choice := range property.Get(path).Array() {
			choices = append(choices, choice.String())
		}
		if choices != nil {
			return outputField{Type: kind, Choices: strings.Join(choices, ", ")}
		}
	}
	kind := property.Get("type").Str
	return outputField{Type: cmp.Or(map[string]string{"integer": "int", "boolean": "bool", "array": "[string]"}[kind], kind)}
}
