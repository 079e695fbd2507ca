package schema

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// Field is a top-level property of an answer.
type Field struct {
	// Type is string, integer, number, boolean or, for all else, json.
	Name, Type string
	// Nullable is set when the property may be null or absent.
	Nullable bool
}

// Fields lists the top-level properties in order, also those behind $ref and
// allOf. It returns nil unless raw is a valid schema for an object. closed says
// that no other property is allowed.
func Fields(raw json.RawMessage) (fields []Field, closed bool) {
	root, err := compile(raw)
	if err != nil {
		return nil, false
	}
	all := parts(root)
	if !slices.ContainsFunc(all, describesObject) {
		return nil, false
	}
	fields = []Field{}
	document, seen, mayBeNull := gjson.ParseBytes(raw), map[string]bool{}, root.Validate(nil) == nil
	for _, part := range all {
		for key := range written(document, part).Get("properties").ForEach {
			declared := property(all, key.Str)
			if seen[key.Str] || declared == nil {
				continue
			}
			seen[key.Str] = true
			nullable := mayBeNull || !requires(all, key.Str) || !refusesNull(declared)
			fields = append(fields, Field{key.Str, typeOf(declared).String(), nullable})
		}
		closed = closed || closes(part)
	}
	return fields, closed
}

func describesObject(s *jsonschema.Schema) bool {
	if s.Types == nil {
		return s.Properties != nil
	}
	return slices.Contains(s.Types.ToStrings(), "object")
}

func closes(s *jsonschema.Schema) bool {
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties == false && s.PatternProperties == nil
	}
	rest := s.UnevaluatedProperties
	return rest != nil && rest.Bool != nil && !*rest.Bool && !slices.ContainsFunc(parts(s), func(part *jsonschema.Schema) bool {
		return part.PatternProperties != nil || part.AdditionalProperties != nil ||
			subschemas(part.AnyOf, part.OneOf, part.If, part.DependentSchemas) != nil
	})
}

// written finds the text of a subschema, which unlike its compiled form has an order.
func written(document gjson.Result, s *jsonschema.Schema) gjson.Result {
	fragment, ours := strings.CutPrefix(s.Location, address+"#")
	pointer, err := url.PathUnescape(fragment)
	if !ours || err != nil {
		return gjson.Result{}
	}
	for token := range jsontext.Pointer(pointer).Tokens() {
		parent := document
		document = gjson.Result{}
		for key, member := range parent.ForEach {
			if key.String() == token {
				document = member
				break
			}
		}
	}
	return document
}

// typeSet holds the types, null aside, that a value may have.
type typeSet uint8

const (
	isString typeSet = 1 << iota
	isInteger
	isFraction
	isBoolean
	isNested
	isNumber   = isInteger | isFraction
	isAnything = isString | isNumber | isBoolean | isNested
)

func (t typeSet) String() string {
	switch t {
	case isString:
		return "string"
	case isInteger:
		return "integer"
	case isFraction, isNumber:
		return "number"
	case isBoolean:
		return "boolean"
	}
	return "json"
}

// typeOf gives the types that fit every one of the schemas.
func typeOf(schemas []*jsonschema.Schema) typeSet {
	allowed := isAnything
	for _, s := range schemas {
		allowed &= typeOf(subschemas(s.Ref, s.AllOf))
		if s.Types != nil {
			allowed &= union(s.Types.ToStrings(), typeNamed)
		}
		if s.Enum != nil {
			allowed &= union(s.Enum.Values, typeOfValue)
		}
		if s.Const != nil {
			allowed &= typeOfValue(*s.Const)
		}
		if alternatives := subschemas(s.AnyOf, s.OneOf); alternatives != nil {
			allowed &= union(alternatives, func(one *jsonschema.Schema) typeSet { return typeOf(subschemas(one)) })
		}
	}
	return allowed
}

func union[T any](members []T, typeOf func(T) typeSet) (all typeSet) {
	for _, member := range members {
		all |= typeOf(member)
	}
	return all
}

func typeNamed(name string) typeSet {
	return map[string]typeSet{
		"string": isString, "integer": isInteger, "number": isNumber, "boolean": isBoolean, "array": isNested, "object": isNested,
	}[name]
}

func typeOfValue(value any) typeSet {
	switch held := value.(type) {
	case nil:
		return 0
	case string:
		return isString
	case bool:
		return isBoolean
	case json.Number:
		if _, err := strconv.ParseInt(string(held), 10, 64); err == nil {
			return isInteger
		}
		return isNumber
	}
	return isNested
}
