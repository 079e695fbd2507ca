package schema

import (
	"errors"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tranche/tranche/internal/data/record"
)

// CheckValue checks and mends a value that a person gave for one property or, if name is "", for the whole
// answer. Null fits a property that may be left out.
func (s *Schema) CheckValue(name string, value record.Value) (record.Value, error) {
	found, err := parse(string(value))
	if err != nil {
		return "", errors.New("it is not valid JSON: " + err.Error())
	}
	rules := []*jsonschema.Schema{s.root}
	if all := parts(s.root); name != "" {
		if rules = nil; found.value == nil && !requires(all, name) {
			return record.Null, nil
		}
		for _, part := range all {
			rules = append(rules, schemasOf(part, name)...)
		}
	}
	for _, rule := range rules {
		if rule.Validate(found.value) == nil {
			continue
		}
		found.replace(edit(mend).apply(rule, found.value))
		if err := rule.Validate(found.value); err != nil {
			return "", errors.New(describe(err))
		}
	}
	return record.Value(found.compact), nil
}
