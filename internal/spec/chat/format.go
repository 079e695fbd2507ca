package chat

import (
	"encoding/json"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tranche/tranche/internal/spec/schema"
)

const (
	anyObject = `{"type":"object"}`
	// objectNote stands in for a JSON mode at providers that have none.
	objectNote = "Answer with one JSON object, and no other text."
	// maxSchemas bounds the compiled schemas that are kept. A file's lines mostly share a few.
	maxSchemas = 64
)

func (r *reader) responseFormat(format gjson.Result) {
	const param = "response_format"
	switch kind := format.Get("type").Str; {
	case !given(format):
		return
	case kind == "text":
		r.only(param+".", format, "type")
	case kind == "json_object":
		r.only(param+".", format, "type")
		r.format = r.compile(param, anyObject)
		r.askForObject(format)
	case kind == "json_schema":
		r.only(param+".", format, "type", "json_schema")
		r.askForSchema(param+".json_schema.", format.Get("json_schema"))
	default:
		r.invalid(param+".type", "must be text, json_object or json_schema")
	}
	if r.verbatim {
		r.set(param, format.Raw)
	}
}

func (r *reader) askForObject(format gjson.Result) {
	switch r.Dialect {
	case anthropic, bedrock:
		r.Request.System = strings.TrimLeft(r.Request.System+"\n\n"+objectNote, "\n")
	case gemini:
		r.set("generationConfig.responseMimeType", `"application/json"`)
	case Responses:
		r.set("text.format", format.Raw)
	case offline:
		r.Request.Schema = json.RawMessage(anyObject)
	default:
		r.set("response_format", format.Raw)
	}
}

func (r *reader) askForSchema(at string, wrapper gjson.Result) {
	r.only(at, wrapper, "name", "description", "schema", "strict")
	source := wrapper.Get("schema")
	if !source.IsObject() {
		r.invalid(at+"schema", "must be a JSON Schema")
		return
	}
	r.format, r.Request.Schema = r.compile(at+"schema", source.Raw), json.RawMessage(source.Raw)
	if about := wrapper.Get("description").Str; about != "" {
		// Other providers read a description only inside the schema. Setting a field of an object cannot fail.
		r.Request.Schema, _ = sjson.SetBytes(r.Request.Schema, "description", strings.TrimSpace(about+"\n"+source.Get("description").Str))
	}
}

func (r *reader) compile(param, source string) *schema.Schema {
	compiled, err := r.Schemas.compile(source)
	if err != nil {
		r.invalid(param, "cannot be used: %v", err)
	}
	return compiled
}

// Schemas compiles each schema once for all the lines that share it. Its zero
// value is ready, and it is safe for concurrent use.
type Schemas struct {
	mu       sync.Mutex
	compiled map[string]*schema.Schema
}

func (s *Schemas) compile(source string) (*schema.Schema, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.compiled[source]; known != nil {
		return known, nil
	}
	compiled, err := schema.Compile(json.RawMessage(source))
	if s.compiled == nil || len(s.compiled) == maxSchemas {
		s.compiled = map[string]*schema.Schema{}
	}
	// A clone, since source is part of a line that may be large.
	s.compiled[strings.Clone(source)] = compiled
	return compiled, err
}
