package schema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

// An edit returns a value as the schemas that apply to it would have it. It may change an object in place.
type edit func(all []*jsonschema.Schema, value any) any

// apply returns a copy of value with the edit made at every level.
func (e edit) apply(s *jsonschema.Schema, value any) any {
	all := parts(s)
	switch held := value.(type) {
	case map[string]any:
		object := maps.Clone(held)
		for name := range held {
			for _, part := range all {
				for _, inner := range schemasOf(part, name) {
					object[name] = e.apply(inner, object[name])
				}
			}
		}
		value = object
	case []any:
		items := slices.Clone(held)
		for _, part := range all {
			for i := range items {
				if item := itemSchema(part, i); item != nil {
					items[i] = e.apply(item, items[i])
				}
			}
		}
		value = items
	}
	value = e(all, value)
	for _, part := range all {
		value = e.applyToOne(part.OneOf, e.applyToOne(part.AnyOf, value))
	}
	return value
}

// applyToOne follows the first alternative that the value fits, or else the one that it comes to fit.
func (e edit) applyToOne(alternatives []*jsonschema.Schema, value any) any {
	if at := slices.IndexFunc(alternatives, func(s *jsonschema.Schema) bool { return s.Validate(value) == nil }); at >= 0 {
		alternatives = alternatives[at : at+1]
	}
	var fits []any
	for _, s := range alternatives {
		if edited := e.apply(s, value); s.Validate(edited) == nil {
			fits = append(fits, edited)
		}
	}
	// A word that could be either of two choices is neither.
	if len(fits) == 0 || isScalar(value) && slices.ContainsFunc(fits, func(other any) bool { return other != fits[0] }) {
		return value
	}
	return fits[0]
}

func isScalar(value any) bool { return typeOfValue(value) != isNested }

// schemasOf lists the schemas that s has for a property.
func schemasOf(s *jsonschema.Schema, name string) (found []*jsonschema.Schema) {
	if declared := s.Properties[name]; declared != nil {
		return []*jsonschema.Schema{declared}
	}
	for pattern, matching := range s.PatternProperties {
		if pattern.MatchString(name) {
			found = append(found, matching)
		}
	}
	if found == nil {
		return subschemas(s.AdditionalProperties)
	}
	return found
}

func itemSchema(s *jsonschema.Schema, index int) *jsonschema.Schema {
	leading, rest := s.PrefixItems, s.Items2020
	switch items := s.Items.(type) {
	case *jsonschema.Schema:
		rest = items
	case []*jsonschema.Schema:
		leading = items
		rest, _ = s.AdditionalItems.(*jsonschema.Schema)
	}
	if index < len(leading) {
		return leading[index]
	}
	return rest
}

// replace takes an edited copy of the value. Keys keep their order, and new ones follow.
func (p *parsed) replace(value any) {
	p.value, p.compact = value, appendEdited(nil, gjson.ParseBytes(p.compact), value)
}

func appendEdited(out []byte, written gjson.Result, value any) []byte {
	switch held := value.(type) {
	case map[string]any:
		var fields record.Record
		for key, member := range written.ForEach {
			if kept, present := held[key.Str]; present {
				fields = append(fields, record.Field{Name: key.Str, Value: record.Value(appendEdited(nil, member, kept))})
			}
		}
		if len(fields) < len(held) {
			for _, name := range slices.Sorted(maps.Keys(held)) {
				if _, done := fields.Get(name); !done {
					fields.Set(name, record.Value(appendEdited(nil, gjson.Result{}, held[name])))
				}
			}
		}
		return append(out, fields.JSON()...)
	case []any:
		members := append(written.Array(), make([]gjson.Result, len(held))...)
		out = append(out, '[')
		for i, item := range held {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendEdited(out, members[i], item)
		}
		return append(out, ']')
	case string:
		return record.AppendString(out, held)
	}
	return append(out, wordOf(value)...)
}
