package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

// Closed is a field whose values can be listed: choices, or true and false.
type Closed struct {
	Field
	Description string
	// Choices are in the schema's order. They include null if it is allowed.
	Choices []Choice
}

// Choice is one value of a closed field.
type Choice struct {
	Value record.Value
	// Description is a label's meaning, or that of an alternative in anyOf or oneOf.
	Description string
}

// ClosedFields returns those of a schema's Fields that are closed.
func ClosedFields(raw json.RawMessage) (closed []Closed) {
	fields, _ := Fields(raw)
	if len(fields) == 0 {
		return nil
	}
	root, _ := compile(raw) // It has fields, so it compiles.
	all := parts(root)
	for _, field := range fields {
		declared := property(all, field.Name)
		if choices := choicesOf(declared, gjson.GetBytes(raw, "properties."+gjson.Escape(field.Name))); choices != nil {
			closed = append(closed, Closed{field, descriptionOf(declared), choices})
		}
	}
	return closed
}

// choicesOf lists the values that fit all the schemas, if they can be listed. source is where labels' meanings stand.
func choicesOf(declared []*jsonschema.Schema, source gjson.Result) (choices []Choice) {
	listed, _ := candidates(declared)
	seen, meanings := map[record.Value]bool{}, map[string]string{}
	for _, label := range labelsOf(source) {
		meanings[label.Name] = label.Meaning()
	}
	for _, one := range listed {
		value := record.Value(appendEdited(nil, gjson.Result{}, one.value))
		if !seen[value] && !slices.ContainsFunc(declared, func(s *jsonschema.Schema) bool { return s.Validate(one.value) != nil }) {
			seen[value], choices = true, append(choices, Choice{value, cmp.Or(meanings[value.Text()], one.description)})
		}
	}
	return choices
}

// Values describes those of a property or, for "", of the whole answer. The choices of a list are those of its elements.
func (s *Schema) Values(name string) (typeName string, isList bool, choices []Choice) {
	declared, source := subschemas(s.root), gjson.ParseBytes(s.raw)
	if name != "" {
		declared, source = property(parts(s.root), name), source.Get("properties."+gjson.Escape(name))
	}
	var elements []*jsonschema.Schema
	for _, one := range declared {
		for _, part := range parts(one) {
			elements = append(elements, subschemas(itemSchema(part, len(part.PrefixItems)))...)
		}
	}
	if elements != nil {
		return "json", true, choicesOf(elements, source.Get("items"))
	}
	return typeOf(declared).String(), false, choicesOf(declared, source)
}

// Decidable returns a schema's fields if a decision model can answer them all, and otherwise says why it cannot.
func Decidable(raw json.RawMessage, maxChoices int) ([]Closed, error) {
	fields, _ := Fields(raw)
	if len(fields) == 0 {
		return nil, errors.New("a decision model writes no text, and needs a schema of choices or booleans, such as label: a|b|c")
	}
	closed := ClosedFields(raw)
	for i, field := range fields {
		if i == len(closed) || closed[i].Name != field.Name {
			return nil, fmt.Errorf("a decision model answers only choices and booleans, and %q is neither; list its choices, or leave it out", field.Name)
		}
		if count := len(closed[i].Choices); count < 2 || count > maxChoices {
			return nil, fmt.Errorf("a decision model picks among 2 to %d choices, and %q has %d", maxChoices, field.Name, count)
		}
	}
	return closed, nil
}

type candidate struct {
	value       any
	description string
}

// candidates lists at least the values that fit every one of the schemas, if one of them lists its own.
func candidates(schemas []*jsonschema.Schema) (found []candidate, listed bool) {
	var all []*jsonschema.Schema
	for _, s := range schemas {
		all = append(all, parts(s)...)
	}
	for _, s := range all {
		switch {
		case s.Const != nil:
			return []candidate{{value: *s.Const}}, true
		case s.Enum != nil:
			for _, value := range s.Enum.Values {
				found = append(found, candidate{value: value})
			}
			return found, true
		}
		if found, listed := alternatives(subschemas(s.AnyOf, s.OneOf)); listed {
			return found, true
		}
	}
	if typeOf(all)&^isBoolean == 0 {
		return []candidate{{value: true}, {value: false}, {value: nil}}, true
	}
	return nil, false
}

func alternatives(schemas []*jsonschema.Schema) (found []candidate, listed bool) {
	for _, s := range schemas {
		some, listed := candidates(subschemas(s))
		if !listed {
			return nil, false
		}
		some = slices.DeleteFunc(some, func(c candidate) bool { return s.Validate(c.value) != nil })
		if len(some) == 1 {
			some[0].description = descriptionOf(subschemas(s))
		}
		found = append(found, some...)
	}
	return found, schemas != nil
}

func descriptionOf(schemas []*jsonschema.Schema) string {
	for _, s := range schemas {
		for _, part := range parts(s) {
			if part.Description != "" {
				return part.Description
			}
		}
	}
	return ""
}
