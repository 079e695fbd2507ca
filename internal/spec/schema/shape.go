package schema

import (
	"encoding/json"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// shapeDepth reaches the fields of the elements of an answer's lists.
const shapeDepth = 3

// Shape is what a table needs to know of a value to spread it over lines and columns.
type Shape struct {
	// Type is as in Field.
	Name, Type string
	Quote      bool
	// Fields are an object's, and Element is set for a list.
	Fields  []*Shape
	Element *Shape
}

// ShapeOf describes the answers to a schema. Of one that is nil or invalid it says that they are text.
func ShapeOf(raw json.RawMessage) *Shape {
	root, err := compile(raw)
	if err != nil {
		return &Shape{Type: "string"}
	}
	return shapeOf(gjson.ParseBytes(raw), "", subschemas(root), shapeDepth)
}

// Field finds one of an object's fields, or returns nil.
func (s *Shape) Field(name string) *Shape {
	if at := slices.IndexFunc(s.Fields, func(f *Shape) bool { return f.Name == name }); at >= 0 {
		return s.Fields[at]
	}
	return nil
}

func shapeOf(document gjson.Result, name string, schemas []*jsonschema.Schema, depth int) *Shape {
	var all, elements []*jsonschema.Schema
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !slices.Contains(all, s) {
			all, queue = append(all, s), append(queue, subschemas(s.Ref, s.AllOf, s.AnyOf, s.OneOf)...)
		}
	}
	shape := &Shape{Name: name, Type: typeOf(schemas).String(), Quote: slices.ContainsFunc(all, isQuote)}
	if depth == 0 {
		return shape
	}
	isList := false
	for _, part := range all {
		for key := range written(document, part).Get("properties").ForEach {
			if shape.Field(key.Str) == nil {
				shape.Fields = append(shape.Fields, shapeOf(document, key.Str, property(all, key.Str), depth-1))
			}
		}
		elements = append(elements, subschemas(itemSchema(part, len(part.PrefixItems)))...)
		isList = isList || part.Types != nil && slices.Contains(part.Types.ToStrings(), "array")
	}
	if isList || elements != nil {
		shape.Element = shapeOf(document, name, elements, depth-1)
	}
	return shape
}
