package schema

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// UnableField is the property in which a pipeline step's model can give up.
const UnableField = "unable_to_fulfill_request_error"

const unableProperty = `"` + UnableField + `":{"type":["string","null"],` +
	`"description":"Null unless you cannot do what was asked; in that case, the reason."}`

// WithUnable adds UnableField, optional and nullable, to a schema for an
// object. Any other schema, or none, comes back as it is.
func WithUnable(raw json.RawMessage) json.RawMessage {
	root, err := compile(raw)
	if err != nil {
		return raw
	}
	compact, _ := parse(string(raw)) // It compiled, so it parses.
	document := gjson.ParseBytes(compact.compact)
	// Every part gets the property, since any one of them may forbid all others.
	additions := map[int]string{}
	for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		queue = append(queue, subschemas(s.Ref, s.AllOf, s.AnyOf, s.OneOf)...)
		object := written(document, s)
		if !describesObject(s) || s.Properties[UnableField] != nil || !object.IsObject() {
			continue
		}
		addition := `"properties":{` + unableProperty + `}`
		for key, member := range object.ForEach {
			if key.Str == "properties" {
				object, addition = member, unableProperty
			}
		}
		if object.Raw != "{}" {
			addition = "," + addition
		}
		additions[object.Index+len(object.Raw)-1] = addition
	}
	out := compact.compact
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(additions))) {
		out = slices.Insert(out, at, []byte(additions[at])...)
	}
	return out
}

// CheckStep is Check for the reply to a schema that was sent through
// WithUnable. If the model gave up, its reason is returned as unable, whatever
// else the reply holds. Otherwise the answer comes without UnableField.
func (s *Schema) CheckStep(reply string) (answer []byte, unable string, mismatch *Mismatch) {
	found, mismatch := extract(reply)
	if mismatch != nil {
		return nil, "", mismatch
	}
	object, _ := found.value.(map[string]any)
	reason, present := object[UnableField]
	if unable, _ = reason.(string); unable != "" {
		return nil, unable, nil
	}
	// A user's own schema may require the field, and then has to see it.
	if present && requires(parts(s.root), UnableField) {
		if _, mismatch = s.validate(found, mendStep); mismatch != nil {
			return nil, "", mismatch
		}
		found.dropUnable()
		return found.compact, "", nil
	}
	if present {
		found.dropUnable()
	}
	answer, mismatch = s.validate(found, mendStep)
	return answer, "", mismatch
}

func (p *parsed) dropUnable() {
	delete(p.value.(map[string]any), UnableField)
	p.replace(p.value)
}
