package tranche_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/tranche/tranche"
)

func TestLargeWholeNumbersInAMapAreNotRounded(t *testing.T) {
	type row = map[string]any
	var p tranche.Pipeline[row]
	p.Step("a", func(context.Context, *tranche.Step[row]) error { return nil })
	b, err := tranche.Open(t.Context(), tranche.Config[row]{Name: "ids", Pipeline: &p, RecordID: func(row) string { return "1" }, StorePath: t.TempDir()})
	must(t, err)
	defer b.Close()
	given := row{"id": int64(1234567890123456789), "n": 7.0, "far": 1e18, "deep": []any{row{"id": json.Number("18446744073709551615"), "x": 0.5}}}
	must(t, b.Add(t.Context(), given))
	same(t, "the record", finish(t, b, "1").Record, given)
}

func TestARecordOfWhichNothingWouldBeStoredIsRefused(t *testing.T) {
	type private struct{ id string }
	var p tranche.Pipeline[private]
	p.Step("a", func(context.Context, *tranche.Step[private]) error { return nil })
	_, err := tranche.Open(t.Context(), tranche.Config[private]{Name: "x", Pipeline: &p, RecordID: func(r private) string { return r.id }, StorePath: t.TempDir()})
	refused(t, err, "no exported field")
}
