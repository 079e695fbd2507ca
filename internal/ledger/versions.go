package ledger

import (
	"encoding/json"
	"iter"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// Version is an item's record and files after a step.
type Version struct {
	Output    json.RawMessage `json:"output,omitempty"`
	Snapshot  string          `json:"snapshot,omitempty"`
	LastError string          `json:"last_error,omitempty"`
	// Confidence is kept by the entry itself.
	Confidence job.Confidence `json:"-"`
}

// EndStep stages the entry that ends a step, which turned one record into another. It stores
// only the fields that the step set where it can, so that a pipeline's space is linear in its steps.
func (j *Journal) EndStep(e *Entry, before, after record.Record) {
	position := &j.Item.Position
	key, fields := "output", after
	sameName := func(a, b record.Field) bool { return a.Name == b.Name }
	if position.Chained && len(after) >= len(before) && slices.EqualFunc(before, after[:len(before)], sameName) {
		key, fields = "changes", nil
		for i, field := range after {
			if i >= len(before) || field != before[i] {
				fields = append(fields, field)
			}
		}
	}
	e.Result, e.Confidence = encodeVersion(key, fields, position.Snapshot, position.LastError), j.Item.Confidence
	j.Item.Output, position.Chained = after.JSON(), true
	j.Add(e)
}

// encodeVersion keeps each value's bytes, which encoding/json would compact.
func encodeVersion(key string, fields record.Record, snapshot, lastError string) []byte {
	version := record.Record{{Name: key, Value: record.Value(fields.JSON())}}
	if snapshot != "" {
		version.Set("snapshot", record.String(snapshot))
	}
	if lastError != "" {
		version.Set("last_error", record.String(lastError))
	}
	return version.JSON()
}

// replay is a Version whose output is still in fields.
type replay struct {
	Version
	Changes json.RawMessage `json:"changes"`
	fields  record.Record
}

// versions goes through an item's history, and yields the ends of its steps. Each record is valid until the next.
func (s *session) versions(history []*Entry) iter.Seq2[*Entry, replay] {
	return func(yield func(*Entry, replay) bool) {
		var fields record.Record
		for _, e := range history {
			if e.Kind != StepEntry {
				continue
			}
			var v replay
			if s.decode(e.Result, &v); v.Changes == nil {
				fields = record.Parse(v.Output)
			}
			for _, field := range record.Parse(v.Changes) {
				fields.Set(field.Name, field.Value)
			}
			if v.fields = fields; !yield(e, v) {
				return
			}
		}
	}
}

// lastVersion returns the Version of the last of an item's step entries that match, or an empty one.
func (s *session) lastVersion(b *Batch, row int64, matches func(*Entry) bool) Version {
	history := s.entries(b, row, 0)
	for _, last := range slices.Backward(history) {
		if last.Kind != StepEntry || !matches(last) {
			continue
		}
		for e, v := range s.versions(history) {
			if e == last {
				v.Output, v.Confidence = v.fields.JSON(), e.Confidence
				return v.Version
			}
		}
	}
	return Version{}
}
