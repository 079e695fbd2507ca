package tranche

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tranche/tranche/internal/spec/schema"
)

// SchemaOf returns the JSON Schema of a Go type. A struct's fields are required
// unless they are tagged omitempty or omitzero, and a jsonschema tag describes a
// field to the model. SchemaOf panics if T is recursive or JSON cannot hold it.
func SchemaOf[T any]() string {
	derived, err := schemaOf(reflect.TypeFor[T]())
	if err != nil {
		panic(fmt.Errorf("tranche: %w", err))
	}
	return derived
}

func schemaOf(t reflect.Type) (string, error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	derived, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		// encoding/json does not write these as their kinds suggest.
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[json.Number]():     {Type: "number"},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
	}})
	if err != nil {
		return "", fmt.Errorf("%v has no JSON Schema: %w", t, err)
	}
	data, err := json.Marshal(derived)
	if string(data) == "true" {
		return "{}", err
	}
	return string(data), err
}

// answerSchema is a prompt's schema, in the forms that a step needs.
type answerSchema struct {
	judge *schema.Schema
	sent  json.RawMessage
	// fields is nil unless the answer is an object.
	fields []schema.Field
}

// schemas keeps compiled schemas by their text, since compiling one costs more than the rest of a step.
type schemas struct {
	mu    sync.Mutex
	known map[string]answerSchema
}

// maxSchemas bounds what is kept for a program that gives each record a schema of its own.
const maxSchemas = 256

func (s *schemas) compile(written string) (answerSchema, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	compiled, found := s.known[written]
	if found {
		return compiled, nil
	}
	expanded, err := schema.Expand(written)
	if err == nil {
		compiled.judge, err = schema.Compile(expanded)
	}
	if err != nil {
		return compiled, err
	}
	compiled.sent = schema.WithUnable(schema.ForModel(expanded))
	compiled.fields, _ = schema.Fields(expanded)
	if len(s.known)%maxSchemas == 0 {
		s.known = map[string]answerSchema{}
	}
	s.known[written] = compiled
	return compiled, nil
}
