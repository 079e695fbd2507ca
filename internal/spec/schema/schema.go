// Package schema expands, compiles and applies the JSON Schemas of answers.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// A schema is compiled under this made-up address.
const (
	folder  = "tranche://schemas/"
	address = folder + "~root"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	root *jsonschema.Schema
	raw  json.RawMessage
	// mayDefault spares most schemas the search for defaults in every answer.
	mayDefault bool
	hasQuotes  bool
}

// Compile checks a JSON Schema and prepares it for use. Formats are asserted,
// and neither $ref nor $schema ever reads a file or the network.
func Compile(raw json.RawMessage) (*Schema, error) {
	root, err := compile(raw)
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, err)
	}
	return &Schema{root, raw, bytes.Contains(raw, []byte(`"default"`)), !bytes.Equal(raw, ForModel(raw))}, nil
}

func compile(raw json.RawMessage) (*jsonschema.Schema, error) {
	parsed, err := parse(string(raw))
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid JSON: %w", err)
	}
	if object, ok := parsed.value.(map[string]any); ok && len(object) > 0 && !saysSomething(object) {
		return nil, fmt.Errorf(`the schema has no JSON Schema keyword (only %s), so it would accept anything; `+
			`write {"type": "object", "properties": {…}}, or shorthand as text, such as "label: a|b, count: int"`,
			text.Line(text.List(slices.Sorted(maps.Keys(object)), 5), 100))
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(compilePattern)
	compiler.AssertFormat()
	compiler.RegisterFormat(quoteFormat)
	if err := compiler.AddResource(address, parsed.value); err != nil {
		return nil, explain(err)
	}
	root, err := compiler.Compile(address)
	if err != nil && bytes.Contains(parsed.compact, []byte(`"type":"quote"`)) {
		return nil, errors.New(`JSON Schema has no type "quote"; write {"type": "string", "format": "quote"}`)
	}
	if err != nil {
		return nil, explain(err)
	}
	return root, checkReferences(root)
}

// saysSomething tells a schema from an example answer or a request's wrapper.
func saysSomething(object map[string]any) bool {
	const keywords = `type properties required enum const $ref $dynamicRef allOf anyOf oneOf not if items prefixItems
		contains additionalProperties patternProperties unevaluatedProperties propertyNames minProperties
		maxProperties dependencies dependentRequired dependentSchemas pattern format minLength maxLength minimum
		maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems`
	return slices.ContainsFunc(strings.Fields(keywords), func(keyword string) bool { return object[keyword] != nil })
}

func explain(err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf(`the schema refers to %q, but $ref and $schema never read a file or the network; `+
			`copy that part under "$defs" and refer to it as "#/$defs/NAME"`, text.Clip(local(load.URL), 200))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return fmt.Errorf("the schema is not a valid JSON Schema: %s", describe(invalid.Err))
	}
	return fmt.Errorf("the schema cannot be used: %s", text.Line(local(err.Error()), 400))
}

// local takes the made-up address out of a location or a message.
func local(s string) string { return strings.NewReplacer(address, "", folder, "").Replace(s) }
