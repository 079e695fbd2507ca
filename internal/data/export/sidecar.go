package export

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/tranche/tranche/internal/spec/job"
)

// sidecar describes the lines of a parquet-ready export to whoever converts them.
type sidecar struct {
	Format       Format          `json:"format"`
	Version      int             `json:"version"`
	Rows         int64           `json:"rows"`
	Fields       []sidecarField  `json:"fields"`
	OutputSchema json.RawMessage `json:"output_schema"`
}

type sidecarField struct {
	Name string `json:"name"`
	// Type is string, integer, number, boolean, json, list (of strings) or struct.
	Type     string         `json:"type"`
	Nullable bool           `json:"nullable"`
	Fields   []sidecarField `json:"fields,omitempty"`
}

// writeDescribed writes JSONL, and returns the types of what it wrote.
func writeDescribed(w io.Writer, t Table) (*sidecar, error) {
	if t.Chosen != nil {
		return nil, errWholeItems
	}
	layout, items := newLayout(t), t.Items
	s := &sidecar{Format: ParquetReady, Version: 1, OutputSchema: t.OutputSchema}
	t.Items = func(yield func(*job.Item, error) bool) {
		for item, err := range items {
			if err == nil {
				layout.split(item, func(*column, []byte) {})
				s.Rows++
			}
			if !yield(item, err) {
				return
			}
		}
	}
	out := bufio.NewWriterSize(w, 256<<10)
	if err := writeJSONL(out, t); err != nil {
		return nil, err
	}
	s.Fields = describeItem(layout)
	return s, out.Flush()
}

func describeItem(l *layout) []sidecarField {
	id := sidecarField{Name: "id", Nullable: true}
	for _, c := range l.item {
		if c.name == "item_id" {
			id.Type = c.resolveRaw()
		}
	}
	usage := sidecarField{Name: "usage", Type: "struct"}
	for _, name := range []string{"input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "tokens", "model_calls"} {
		usage.Fields = append(usage.Fields, sidecarField{Name: name, Type: "integer"})
	}
	usage.Fields = append(usage.Fields, sidecarField{Name: "active_seconds", Type: "number"}, sidecarField{Name: "cost_usd", Type: "number", Nullable: true})
	return []sidecarField{
		{Name: "row", Type: "integer"},
		{Name: "item_key", Type: "string"},
		id,
		{Name: "state", Type: "string"},
		describeSection(&l.input),
		describeSection(&l.output),
		{Name: "error", Type: "struct", Nullable: true, Fields: []sidecarField{{Name: "code", Type: "string"}, {Name: "message", Type: "string"}}},
		{Name: "attempts", Type: "integer"},
		{Name: "model", Type: "string"},
		usage,
		{Name: "trace_id", Type: "string"},
		{Name: "artifacts", Type: "list"},
		{Name: "reviewed", Type: "boolean"},
		{Name: "corrected", Type: "boolean"},
		{Name: "model_output", Type: "json", Nullable: true},
	}
}

func describeSection(s *section) sidecarField {
	field := sidecarField{Name: s.name, Type: "string", Nullable: true}
	switch {
	case s.whole != nil && len(s.fields) > 0:
		field.Type = "json" // no struct holds every value
	case s.whole != nil:
		field.Type = s.whole.resolveRaw()
	case len(s.fields) > 0:
		field.Type = "struct"
		for _, c := range s.fields {
			field.Fields = append(field.Fields, sidecarField{Name: c.name[len(s.prefix):], Type: c.resolveRaw(), Nullable: true})
		}
	}
	return field
}

// resolveRaw is resolve for values that stay JSON, where a number is never a string.
func (t *valueType) resolveRaw() string {
	if name := t.resolve(); name != "string" || !t.numbers {
		return name
	}
	return "json"
}

func (s *sidecar) writeTo(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(s)
}
