package web

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
)

type object = map[string]any

var pathParameter = regexp.MustCompile(`\{(\w+)(?:\.\.\.)?\}`)

// describeAPI makes the OpenAPI document from the endpoints and the Go types that they read and write.
func describeAPI(endpoints []endpoint) object {
	paths, schemas := map[string]object{}, components{}
	for _, e := range endpoints {
		path := pathParameter.ReplaceAllString(e.path, "{$1}")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(e.method)] = schemas.operation(e)
	}
	return object{
		"openapi":    "3.1.0",
		"info":       object{"title": "tranche", "version": "1", "description": "Replies may gain fields, states and codes, and never lose any."},
		"servers":    []object{{"url": apiRoot}},
		"security":   []object{{"token": []string{}}},
		"paths":      paths,
		"components": object{"schemas": schemas, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	}
}

// components holds the schema of each struct, by name. Of the libraries, google/jsonschema-go
// makes no references and refuses cycles, and invopop/jsonschema does not let a pointer be null.
type components map[string]object

func (c components) operation(e endpoint) object {
	parameters := []object{}
	for _, match := range pathParameter.FindAllStringSubmatch(e.path, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range e.query {
		schema := object{"type": p.kind}
		if p.kind == "array" {
			schema["items"] = object{"type": "string"}
		}
		parameters = append(parameters, object{"name": p.name, "in": "query", "description": p.description, "schema": schema})
	}
	success := object{"description": "Done.", "content": c.content(e.reply)}
	if slices.Contains(namesOf(e.query), "cursor") {
		success["headers"] = object{
			"Next-Cursor": object{"description": "The cursor of the next page. The last page has none.", "schema": object{"type": "string"}},
			"Link":        object{"description": `The address of the next page, as rel="next".`, "schema": object{"type": "string"}},
		}
	}
	responses := object{"200": success, "default": object{"description": "An error. With a status below 500, nothing was changed.", "content": c.content(failure{})}}
	operation := object{"operationId": e.id, "summary": e.summary, "parameters": parameters, "responses": responses}
	if e.creates {
		responses["201"] = success
	}
	if _, isCommand := e.body.(command); isCommand {
		responses["409"] = object{"description": "A stale revision, or an illegal transition. Nothing was changed.", "content": c.content(failure{})}
	}
	if e.body != nil {
		operation["requestBody"] = object{"content": c.content(e.body)}
	}
	return operation
}

func (c components) content(sample any) object {
	types, isMedia := sample.(media)
	if !isMedia {
		return object{"application/json": object{"schema": c.schema(reflect.TypeOf(sample))}}
	}
	content := object{}
	for _, name := range types {
		schema := object{"type": "string", "format": "binary"}
		if name == "multipart/form-data" {
			schema = object{"type": "object", "required": []string{"file"}, "properties": object{"file": schema}}
		}
		content[name] = object{"schema": schema}
	}
	return content
}

func (c components) schema(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return object{}
	case reflect.TypeFor[problem.Message]():
		return object{"type": "string"}
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[price.USD]():
		return object{"type": "number", "description": "US dollars."}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return c.schema(t.Elem())
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return object{"type": "array", "items": c.schema(t.Elem())}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": c.schema(t.Elem())}
	case kind == reflect.Struct:
		return c.reference(t)
	case kind == reflect.Interface:
		return object{}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float64:
		return object{"type": "number"}
	case reflect.Zero(t).CanInt():
		return object{"type": "integer", "format": "int64"}
	}
	return object{"type": "string"}
}

// schemaNames tells apart the types that share a name in Go.
var schemaNames = map[string]string{"job.Dataset": "DatasetSource", "ledger.Dataset": "DatasetVersion", "job.Event": "Revision", "web.Model": "OfferedModel"}

func (c components) reference(t reflect.Type) object {
	if t.Name() == "" {
		return c.structure(t, object{})
	}
	name, renamed := schemaNames[t.String()]
	if !renamed {
		name = strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	}
	if c[name] == nil {
		// It is entered before it is filled, since a type may refer to itself.
		c[name] = object{}
		c.structure(t, c[name])
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (c components) structure(t reflect.Type, schema object) object {
	properties, required := object{}, []string{}
	for _, field := range jsonFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := c.schema(field.Type)
		if !strings.Contains(options, "omit") {
			if required = append(required, name); field.Type.Kind() == reflect.Pointer {
				property = object{"anyOf": []object{property, {"type": "null"}}}
			}
		}
		properties[name] = property
	}
	schema["type"], schema["properties"], schema["required"] = "object", properties, required
	return schema
}

// jsonFields goes by tags, since Go hides a field that has the name of the struct it is embedded through.
func jsonFields(t reflect.Type) (fields []reflect.StructField) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for field := range t.Fields() {
		if tag := field.Tag.Get("json"); tag == "" && field.Anonymous {
			fields = append(fields, jsonFields(field.Type)...)
		} else if tag != "" && tag != "-" {
			fields = append(fields, field)
		}
	}
	return fields
}
