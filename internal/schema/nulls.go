package schema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// nullDropper undoes what providers' strict modes do to optional properties,
// which they can only send as null.
type nullDropper struct {
	// step is set when the schema went through WithUnable, whose property also
	// shows in nested objects if the schema refers to itself.
	step bool
}

// drop returns a copy of value without the nulls of properties that s makes
// optional and not nullable.
func (d nullDropper) drop(s *jsonschema.Schema, value any) any {
	all := parts(s)
	switch held := value.(type) {
	case map[string]any:
		value = d.dropFromObject(all, held)
	case []any:
		items := slices.Clone(held)
		for _, part := range all {
			for i := range items {
				if item := itemSchema(part, i); item != nil {
					items[i] = d.drop(item, items[i])
				}
			}
		}
		value = items
	default:
		return value
	}
	for _, part := range all {
		value = d.dropForOne(part.OneOf, d.dropForOne(part.AnyOf, value))
	}
	return value
}

func (d nullDropper) dropFromObject(all []*jsonschema.Schema, original map[string]any) map[string]any {
	object := maps.Clone(original)
	for name, value := range original {
		declared := property(all, name)
		if value == nil {
			if !requires(all, name) && (refusesNull(declared) || d.step && name == UnableField) {
				delete(object, name)
			}
			continue
		}
		for _, part := range all {
			if part.Properties[name] == nil {
				declared = append(declared, undeclared(part, name)...)
			}
		}
		for _, s := range declared {
			object[name] = d.drop(s, object[name])
		}
	}
	return object
}

// dropForOne follows the first alternative that the value fits or comes to fit.
func (d nullDropper) dropForOne(alternatives []*jsonschema.Schema, value any) any {
	if slices.ContainsFunc(alternatives, func(s *jsonschema.Schema) bool { return s.Validate(value) == nil }) {
		return value
	}
	for _, s := range alternatives {
		if dropped := d.drop(s, value); s.Validate(dropped) == nil {
			return dropped
		}
	}
	return value
}

// undeclared lists the schemas for a property that s does not name.
func undeclared(s *jsonschema.Schema, name string) (found []*jsonschema.Schema) {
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

// narrow replaces the value by one that lacks some of its properties.
func (p *parsed) narrow(value any) {
	p.value, p.compact = value, appendKept(nil, gjson.ParseBytes(p.compact), value)
}

func appendKept(out []byte, written gjson.Result, kept any) []byte {
	object, isObject := kept.(map[string]any)
	items, isArray := kept.([]any)
	if !isObject && !isArray {
		return append(out, written.Raw...)
	}
	out = append(out, written.Raw[0])
	count := 0
	written.ForEach(func(key, member gjson.Result) bool {
		value, present := object[key.Str]
		if isObject && !present {
			return true
		}
		if count > 0 {
			out = append(out, ',')
		}
		if isObject {
			out = append(append(out, key.Raw...), ':')
		} else {
			value = items[count]
		}
		out = appendKept(out, member, value)
		count++
		return true
	})
	return append(out, written.Raw[len(written.Raw)-1])
}
