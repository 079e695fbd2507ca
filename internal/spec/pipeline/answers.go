package pipeline

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

// Answers describes an item's output, for those who look for values in it or correct it.
type Answers struct {
	Fields []AnswerField
	// Complete says that an output has no other fields.
	Complete bool

	// whole is the schema of a one-prompt job, if it has one.
	whole *schema.Schema
}

// AnswerField is a field of an output or, named ledger.WholeAnswer, an output that has none.
type AnswerField struct {
	schema.Field
	// Choices are those of the field or, if it IsList, of each element, without null. Meanings describes some of them.
	Choices  []record.Value
	Meanings map[record.Value]string
	IsList   bool

	// rules judge the property of this name, or with none the whole value. They may be nil.
	rules    *schema.Schema
	property string
}

func (p *Pipeline) describeAnswers() *Answers {
	a := &Answers{Complete: !p.Plan.Kind.Rules().NeedsProgram}
	for _, step := range p.Steps {
		fields, closed := schema.Fields(step.OutputSchema)
		var rules *schema.Schema
		if step.Prompt != nil {
			rules = step.Prompt.Schema
		}
		var added []AnswerField
		switch {
		case step.SaveAs != "" || p.Single && fields == nil:
			added = []AnswerField{newAnswerField(schema.Field{Name: step.SaveAs, Type: "string"}, rules, "")}
		case step.Prompt != nil:
			for _, field := range fields {
				added = append(added, newAnswerField(field, rules, field.Name))
			}
			a.Complete = a.Complete && (closed || fields == nil)
		case step.Kind == job.RunStep || step.Kind == job.RequestStep:
			a.Complete = false
		}
		if p.Single {
			a.whole = rules
		}
		for _, field := range added {
			field.Nullable = field.Nullable || step.Condition != nil
			a.add(field)
		}
	}
	return a
}

// add gives a field that two steps set the choices of both.
func (a *Answers) add(field AnswerField) {
	at := slices.IndexFunc(a.Fields, func(f AnswerField) bool { return f.Name == field.Name })
	if at < 0 {
		a.Fields = append(a.Fields, field)
		return
	}
	earlier := &a.Fields[at]
	if earlier.Nullable = earlier.Nullable && field.Nullable; earlier.Choices == nil || field.Choices == nil {
		*earlier = field
		return
	}
	for _, choice := range field.Choices {
		if !slices.Contains(earlier.Choices, choice) {
			earlier.Choices = append(earlier.Choices, choice)
		}
	}
}

func newAnswerField(declared schema.Field, rules *schema.Schema, property string) AnswerField {
	f := AnswerField{Field: declared, rules: rules, property: property, Meanings: map[record.Value]string{}}
	if rules == nil {
		return f
	}
	var choices []schema.Choice
	f.Type, f.IsList, choices = rules.Values(property)
	for _, choice := range choices {
		if labels := ledger.LabelsIn(choice.Value); choice.Value != record.Null && len(labels) == 1 {
			f.Choices, f.Meanings[labels[0]] = append(f.Choices, labels[0]), choice.Description
		}
	}
	return f
}

// Title is what users call the field.
func (f AnswerField) Title() string { return cmp.Or(f.Name, "output") }

// Check returns a person's value as the schema spells it, or says why it does not fit.
func (f AnswerField) Check(value record.Value) (record.Value, error) {
	switch {
	case value == record.Null && f.Nullable, !f.IsList && slices.Contains(f.Choices, value):
		return value, nil
	case f.rules != nil:
		return f.rules.CheckValue(f.property, value)
	case !gjson.Valid(string(value)):
		return "", errors.New("it is not valid JSON")
	case f.Type == "string" && value[0] != '"':
		return "", errors.New("it must be text")
	}
	return value, nil
}

// Names lists those of the fields.
func (a *Answers) Names() (names []string) {
	for _, field := range a.Fields {
		names = append(names, field.Name)
	}
	return names
}

// Closed lists the names of the fields that have choices.
func (a *Answers) Closed() (names []string) {
	for _, field := range a.Fields {
		if field.Choices != nil {
			names = append(names, field.Name)
		}
	}
	return names
}

// Field finds a declared one.
func (a *Answers) Field(name string) (AnswerField, bool) {
	if at := slices.Index(a.Names(), name); at >= 0 {
		return a.Fields[at], true
	}
	return AnswerField{}, false
}

// Undeclared describes a field by one of its values.
func (a *Answers) Undeclared(name string, value record.Value) AnswerField {
	types := map[gjson.Type]string{gjson.String: "string", gjson.Null: "string", gjson.Number: "number", gjson.True: "boolean", gjson.False: "boolean", gjson.JSON: "json"}
	return AnswerField{Field: schema.Field{Name: name, Type: types[gjson.Parse(string(value)).Type], Nullable: true}}
}

// Check returns a whole output that a person has made, or says why it does not fit. An optional field that is null is left out.
func (a *Answers) Check(output []byte) ([]byte, error) {
	if a.whole == nil {
		return output, nil
	}
	checked, err := a.whole.CheckValue("", record.Value(output))
	if fields := record.Parse(output); err != nil && fields != nil {
		given := slices.DeleteFunc(fields, func(f record.Field) bool { return f.Value == record.Null })
		if without, stillErr := a.whole.CheckValue("", record.Value(given.JSON())); stillErr == nil {
			return []byte(without), nil
		}
	}
	if err != nil {
		return nil, err
	}
	return []byte(checked), nil
}
