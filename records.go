package tranche

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

// maxRecordBytes is the limit that a dataset's rows have too.
const maxRecordBytes = 16 << 20

// marshal leaves <, > and & as they are, since the JSON goes into prompts.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// encodeRecord takes a pointer, so that methods on either R or *R are used.
func encodeRecord[R any](r *R) ([]byte, error) {
	data, err := marshal(r)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the record cannot be stored: %w", err)
	case data[0] != '{':
		return nil, fmt.Errorf("a record must be a JSON object, such as a struct or a map, not %s", text.Clip(string(data), 40))
	case len(data) > maxRecordBytes:
		return nil, fmt.Errorf("the record has %s, which is over the limit of 16 MiB; keep large values in files", text.Count(len(data), "byte"))
	}
	return data, nil
}

// decodeRecord starts from a zero record, so that nothing survives which the JSON lacks.
func decodeRecord[R any](data []byte) (r R, err error) {
	if err := unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("the record does not fit %v: %w", reflect.TypeFor[R](), err)
	}
	return r, nil
}

// zeroFields lists a struct's fields under their JSON names, with their zero
// values. It returns nil for a type whose fields only its values can tell.
func zeroFields(t reflect.Type, embeddedIn ...reflect.Type) record.Record {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil
	}
	fields := record.Record{}
	if slices.Contains(embeddedIn, t) {
		return fields
	}
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		var promoted record.Record
		if field.Anonymous && name == "" {
			promoted = zeroFields(field.Type, append(embeddedIn, t)...)
		}
		if promoted != nil {
			fields = append(fields, without(promoted, namesOf(fields))...)
		} else if field.IsExported() && tag != "-" {
			zero, _ := marshal(reflect.Zero(field.Type).Interface()) // Add reports a type that JSON cannot hold.
			fields.Set(cmp.Or(name, field.Name), cmp.Or(record.Value(zero), record.Null))
		}
	}
	return fields
}

func namesOf(fields record.Record) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

func without(fields record.Record, names []string) record.Record {
	return slices.DeleteFunc(fields, func(field record.Field) bool { return slices.Contains(names, field.Name) })
}
