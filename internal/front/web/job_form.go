package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

// outputField is one line of the form's list of fields. For a list of objects, Choices has each object's own fields.
type outputField struct{ Name, Type, Choices string }

// fieldTypes are named as in a schema's shorthand, except for those that take more.
var fieldTypes = []struct{ Value, Label string }{
	{"string", "Text"}, {"choice", "One of"}, {"choices", "Any of"}, {"int", "Whole number"}, {"number", "Number"}, {"bool", "Yes or no"},
	{"quote", "Exact quote from the row"}, {"[string]", "List of texts"}, {"objects", "List of objects"},
}

func outputFields(form url.Values) (fields []outputField) {
	nth := func(name string, i int) string {
		if i >= len(form[name]) {
			return ""
		}
		return strings.TrimSpace(strings.ReplaceAll(form[name][i], "\r\n", "\n"))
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
	choices := map[string][]schema.Label{}
	for i, field := range fields {
		if field.Name == "" || strings.ContainsAny(field.Name, ",:{") {
			return nil, problem.New(problem.InvalidJob, "output_schema: each field needs a name, with no comma, colon or brace in it")
		}
		kind := cmp.Or(field.Type, "string")
		switch name := fmt.Sprint("field", i); kind {
		case "choice", "choices":
			var err error
			if choices[name], err = job.ParseChoices(field.Choices); err != nil {
				return nil, problem.New(problem.InvalidJob, "output_schema: the choices of %q: %w", field.Name, err)
			}
			kind = map[string]string{"choice": "@" + name, "choices": "[@" + name + "]"}[kind]
		case "objects":
			kind = "[{" + field.Choices + "}]"
		}
		parts = append(parts, field.Name+": "+kind)
	}
	if parts == nil {
		return nil, nil
	}
	return schema.ExpandWith(strings.Join(parts, ", "), func(name string) ([]schema.Label, error) {
		if choices[name] == nil {
			return nil, errors.New("list the choices, as in a|b|c")
		}
		return choices[name], nil
	})
}

// jobOf reads the form's own fields. They are plain text, in which @ names no file.
func jobOf(form url.Values) (*job.Job, error) {
	in := reader{Values: form}
	j := &job.Job{Title: in.word("title"), DatasetVersionID: in.word("dataset"), Settings: in.settings()}
	j.Model, j.PromptTemplate, j.SystemPrompt, j.Pack = in.word("model"), in.lines("prompt"), in.lines("system"), in.count("pack", 0)
	if j.Confidence = in.word("confidence") == "true"; !j.Confidence {
		j.Votes = in.count("confidence", 0)
	}
	if share, err := job.ParseShare(in.word("agree")); err == nil {
		j.Agree = &share
	} else if in.word("agree") != "" {
		in.refuse("agree", "a share, such as 95%")
	}
	if tokens := in.count("split", 0); tokens > 0 {
		j.Dataset, j.DatasetVersionID = &job.Dataset{Source: j.DatasetVersionID, Split: tokens}, ""
	}
	var err error
	j.OutputSchema, err = schemaOf(outputFields(form))
	return j, cmp.Or(in.err, err)
}

// formOf fills the form from a job, and says whether the form holds all of it.
func formOf(j *job.Job) (form url.Values, isWhole bool) {
	form = settingsForm(j.Settings)
	count := func(n int) string { return map[bool]string{true: strconv.Itoa(n)}[n > 0] }
	for name, value := range map[string]string{
		"title": j.Title, "dataset": j.DatasetVersionID, "model": j.Model, "prompt": j.PromptTemplate, "system": j.SystemPrompt, "pack": count(j.Pack),
		"confidence": map[bool]string{true: "true", false: count(j.Votes)}[j.Confidence],
	} {
		form.Set(name, value)
	}
	if setGiven(form, "agree", j.Agree); j.Dataset != nil && j.Dataset.IsVersion() {
		form.Set("dataset", j.Dataset.Source)
		form.Set("split", count(j.Dataset.Split))
	}
	gjson.GetBytes(j.OutputSchema, "properties").ForEach(func(name, property gjson.Result) bool {
		field := fieldOf(property)
		form.Add("field_name", name.Str)
		form.Add("field_type", field.Type)
		form.Add("field_choices", field.Choices)
		return true
	})
	again, err := jobOf(form)
	return form, err == nil && saysTheSame(again, j)
}

// saysTheSame leaves out where in a file each job was read from.
func saysTheSame(a, b *job.Job) bool {
	said := func(j *job.Job) []any {
		return []any{j.BatchID, j.Title, j.DatasetVersionID, j.Dataset, j.Definition, j.Settings}
	}
	return reflect.DeepEqual(said(a), said(b))
}

func fieldOf(property gjson.Result) outputField {
	items := property.Get("items")
	switch {
	case property.Get("enum").Exists():
		return outputField{Type: "choice", Choices: choicesOf(property)}
	case items.Get("enum").Exists():
		return outputField{Type: "choices", Choices: choicesOf(items)}
	case items.Get("properties").Exists():
		var parts []string
		items.Get("properties").ForEach(func(name, inner gjson.Result) bool {
			field := fieldOf(inner)
			parts = append(parts, strings.TrimSuffix(name.Str+": "+cmp.Or(strings.ReplaceAll(field.Choices, "\n", "|"), field.Type), ": string"))
			return true
		})
		return outputField{Type: "objects", Choices: strings.Join(parts, "\n")}
	}
	kind := cmp.Or(property.Get("format").Str, property.Get("type").Str)
	return outputField{Type: cmp.Or(map[string]string{"integer": "int", "boolean": "bool", "array": "[string]"}[kind], kind)}
}

// choicesOf writes a label on each line or, if any is described, a table.
func choicesOf(property gjson.Result) string {
	var lines, rows []string
	for _, choice := range property.Get("enum").Array() {
		meaning := property.Get("x-labels").Map()[choice.String()]
		var examples []string
		for _, example := range meaning.Get("examples").Array() {
			examples = append(examples, example.String())
		}
		lines, rows = append(lines, choice.String()), append(rows, choice.String()+"\t"+meaning.Get("description").Str+"\t"+strings.Join(examples, "|"))
	}
	if property.Get("x-labels").Exists() {
		lines = slices.Insert(rows, 0, "label\tdescription\texamples")
	}
	return strings.Join(lines, "\n")
}
