package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// mend puts right what can mean only one thing: a null for an optional property,
// which is all that providers' strict modes can send, and a choice spelled another way.
func mend(all []*jsonschema.Schema, value any) any {
	switch held := value.(type) {
	case map[string]any:
		maps.DeleteFunc(held, func(name string, member any) bool {
			return member == nil && !requires(all, name) && refusesNull(property(all, name))
		})
	case nil, []any:
	default:
		for _, part := range all {
			value = nearestChoice(part, value)
		}
	}
	return value
}

// mendStep also drops a null UnableField, which shows in nested objects if the schema refers to itself.
func mendStep(all []*jsonschema.Schema, value any) any {
	if object, ok := value.(map[string]any); ok && object[UnableField] == nil && !requires(all, UnableField) {
		delete(object, UnableField)
	}
	return mend(all, value)
}

// nearestChoice returns the one choice that differs from a scalar only in letter
// case, surrounding spaces or quotes, or else the scalar.
func nearestChoice(s *jsonschema.Schema, value any) any {
	var choices, alike []any
	if s.Enum != nil {
		choices = s.Enum.Values
	} else if s.Const != nil {
		choices = []any{*s.Const}
	}
	for _, choice := range choices {
		if choice != nil && isScalar(choice) && strings.EqualFold(wordOf(choice), strings.TrimSpace(wordOf(value))) {
			alike = append(alike, choice)
		}
	}
	if len(alike) == 1 && !slices.Contains(choices, value) {
		return alike[0]
	}
	return value
}

// wordOf spells a scalar, a string without its quotes.
func wordOf(value any) string {
	if value == nil {
		return "null"
	}
	return fmt.Sprint(value)
}

// fillDefaults gives each property that is left out its default, if that fits.
func fillDefaults(all []*jsonschema.Schema, value any) any {
	object, ok := value.(map[string]any)
	if !ok {
		return value
	}
	for _, part := range all {
		for name, declared := range part.Properties {
			for _, s := range parts(declared) {
				if _, present := object[name]; !present && s.Default != nil && declared.Validate(*s.Default) == nil {
					object[name] = *s.Default
				}
			}
		}
	}
	return object
}

// besideThePoint reports whether an object has keys, and none that its schema asks for.
func besideThePoint(root *jsonschema.Schema, object map[string]any) bool {
	declares := false
	for queue := []*jsonschema.Schema{root}; len(queue) > 0 && len(object) > 0; queue = queue[1:] {
		s := queue[0]
		for name := range object {
			if schemasOf(s, name) != nil || slices.Contains(s.Required, name) {
				return false
			}
		}
		declares = declares || len(s.Properties) > 0
		queue = append(queue, subschemas(s.Ref, s.AllOf, s.AnyOf, s.OneOf, s.Then, s.Else)...)
	}
	return declares
}
