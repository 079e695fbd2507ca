package schema

import (
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tranche/tranche/internal/text"
)

// maxApplied bounds the subschemas that apply to one value, which a short chain
// of references could otherwise double at each link.
const maxApplied = 100_000

// checkReferences refuses references that go round without entering the value.
// A schema for a tree, which refers to itself from a property, is fine.
func checkReferences(root *jsonschema.Schema) error {
	const open = -1
	applied := map[*jsonschema.Schema]int{}
	queue := []*jsonschema.Schema{root}
	var visit func(s *jsonschema.Schema) error
	visit = func(s *jsonschema.Schema) error {
		if applied[s] == open {
			return fmt.Errorf("the schema's references form a loop at %q; a schema may refer to itself only from a property or an item", local(s.Location))
		}
		if applied[s] > 0 {
			return nil
		}
		applied[s] = open
		total := 1
		for _, next := range sameValue(s) {
			if err := visit(next); err != nil {
				return err
			}
			total += applied[next]
		}
		if total > maxApplied {
			return fmt.Errorf("the schema's references at %q expand to over %s schemas; simplify them", local(s.Location), text.Number(maxApplied))
		}
		applied[s] = total
		queue = append(queue, innerValues(s)...)
		return nil
	}
	for i := 0; i < len(queue); i++ {
		if err := visit(queue[i]); err != nil {
			return err
		}
	}
	return nil
}

// sameValue lists the subschemas that apply to the value that s applies to.
func sameValue(s *jsonschema.Schema) []*jsonschema.Schema {
	found := subschemas(s.Ref, s.RecursiveRef, s.AllOf, s.AnyOf, s.OneOf, s.Not, s.If, s.Then, s.Else,
		s.DependentSchemas, slices.Collect(maps.Values(s.Dependencies)))
	if s.DynamicRef != nil {
		found = append(found, s.DynamicRef.Ref)
	}
	return found
}

// innerValues lists the subschemas that apply to properties and items.
func innerValues(s *jsonschema.Schema) []*jsonschema.Schema {
	return subschemas(s.Properties, slices.Collect(maps.Values(s.PatternProperties)), s.AdditionalProperties,
		s.UnevaluatedProperties, s.PropertyNames, s.Items, s.Items2020, s.PrefixItems, s.AdditionalItems,
		s.UnevaluatedItems, s.Contains)
}

// subschemas flattens the several shapes in which keywords hold schemas.
func subschemas(keywords ...any) (found []*jsonschema.Schema) {
	for _, keyword := range keywords {
		switch held := keyword.(type) {
		case *jsonschema.Schema:
			if held != nil {
				found = append(found, held)
			}
		case []*jsonschema.Schema:
			found = append(found, held...)
		case map[string]*jsonschema.Schema:
			for _, name := range slices.Sorted(maps.Keys(held)) {
				found = append(found, held[name])
			}
		case []any:
			found = append(found, subschemas(held...)...)
		}
	}
	return found
}

// parts lists s and every schema that a value must fit along with it.
func parts(s *jsonschema.Schema) []*jsonschema.Schema {
	found := []*jsonschema.Schema{s}
	for _, next := range subschemas(s.Ref, s.AllOf) {
		found = append(found, parts(next)...)
	}
	return found
}

func requires(all []*jsonschema.Schema, name string) bool {
	return slices.ContainsFunc(all, func(s *jsonschema.Schema) bool { return slices.Contains(s.Required, name) })
}

// property lists the schemas that are declared for a property by its name.
func property(all []*jsonschema.Schema, name string) (found []*jsonschema.Schema) {
	for _, s := range all {
		if declared := s.Properties[name]; declared != nil {
			found = append(found, declared)
		}
	}
	return found
}

func refusesNull(all []*jsonschema.Schema) bool {
	return slices.ContainsFunc(all, func(s *jsonschema.Schema) bool { return s.Validate(nil) != nil })
}
