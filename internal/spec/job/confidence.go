package job

import (
	"maps"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
)

// MaxVotes is the most answers that one row may be asked for.
const MaxVotes = 99

// Confidence gives, by a closed field's name, how sure the model was of its value, from 0 to 1.
// A field of an answer that a step saves whole is named as in "triage.label".
type Confidence map[string]float64

// Chance rounds a probability as a Confidence holds it, to six digits.
func Chance(p float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(min(max(p, 0), 1), 'g', 6, 64), 64)
	return rounded
}

// Without returns a copy that lacks the fields of a record for which drop holds, or nil if none is left.
func (c Confidence) Without(fields record.Record, drop func(record.Field) bool) Confidence {
	if len(c) == 0 {
		return nil
	}
	rest := maps.Clone(c)
	for _, field := range fields {
		if drop(field) {
			maps.DeleteFunc(rest, func(name string, _ float64) bool {
				return name == field.Name || strings.HasPrefix(string(field.Value), "{") && strings.HasPrefix(name, field.Name+".")
			})
		}
	}
	if len(rest) == 0 {
		return nil
	}
	return rest
}

// Unchanged keeps the fields whose values are the same after as before.
func (c Confidence) Unchanged(before, after record.Record) Confidence {
	return c.Without(before, func(field record.Field) bool {
		now, _ := after.Get(field.Name)
		return now != field.Value
	})
}
