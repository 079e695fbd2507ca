package control

import (
	"fmt"
	"math"
	"testing"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

// costing answers with a label that the text names, for so many tokens of input, at a dollar a million.
func costing(tokens int64) answerer {
	return func(prompt string) *model.Response {
		response := modeltest.Text(fmt.Sprintf(`{"label":%q}`, prompt[:1]))
		response.Usage = &model.Usage{InputTokens: tokens}
		return response
	}
}

func numbered(t *testing.T, rows int, text func(row int) string) string {
	table := [][]string{{"text"}}
	for row := range rows {
		table = append(table, []string{fmt.Sprintf("%s %04d", text(row), row)})
	}
	return writeTable(t, table)
}

func TestReusedRowsAreNotTakenForFreeOnes(t *testing.T) {
	s := openWithModels(t, map[string]answerer{"dear": costing(1000), "cheap": costing(100)})
	source := numbered(t, 200, func(int) string { return "a" })
	run := func(id, name, source string, pilot int) *job.Batch {
		j := labelJob(t, name, source)
		j.BatchID = id
		runJob(t, s, j, pilot)
		b, err := s.Batches.Get(t.Context(), id)
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	expect := func(what string, got, want float64) {
		if t.Helper(); math.Abs(got-want) > 1e-6 {
			t.Errorf("%s is $%g, not $%g", what, got, want)
		}
	}
	run("first", "dear", source, 20)
	run("second", "dear", source, 20)
	third := run("third", "dear", source, 20)
	expect("the forecast of a pilot whose answers were reused twice", third.Forecast.CostUSD.Expected, 0.18)

	run("cheap", "cheap", source, 20)
	run("first", "dear", source, 0)
	run("whole", "dear", source, 0)
	c, err := s.Results.Compare(t.Context(), []string{"third", "whole", "cheap"}, "", "")
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []float64{0.2, 0.2, 0.02} {
		expect("the cost of all rows with "+c.Batches[i].BatchID, c.Batches[i].ProjectedCostUSD.Expected, want)
	}

	edited := numbered(t, 200, func(row int) string { return string(rune('a' + row/190)) })
	expect("the forecast after ten rows were edited", run("edited", "dear", edited, 20).Forecast.CostUSD.Expected, 0.01)
}

func TestAnswersAreCountedExactlyAsABatchGoesOn(t *testing.T) {
	s := openWithModels(t, map[string]answerer{"b": costing(1)})
	j := labelJob(t, "b", numbered(t, 3000, func(row int) string { return string(rune('a' + row/2960 + row/2987)) }))
	expect := func(want string) {
		t.Helper()
		a, err := s.Results.Activity(t.Context(), "b")
		if err != nil || fmt.Sprint(a.Spreads) != want {
			t.Errorf("got %v and %v, want %s", a, err, want)
		}
	}
	j.GlobalBudget.ModelCalls = new(int64(1000))
	runJob(t, s, j, 0)
	expect(`[{label 1000 0 [{a 1000 output.label == "a"}]}]`)
	j.GlobalBudget.ModelCalls = new(int64(9000))
	runJob(t, s, j, 0)
	expect(`[{label 3000 0 [{a 2960 output.label == "a"} {b 27 output.label == "b"} {c 13 output.label == "c"}]}]`)
	if _, err := s.Lifecycle.Apply(t.Context(), "b", lifecycle.Change{Action: job.Rewind, Step: "prompt"}); err != nil {
		t.Fatal(err)
	}
	expect("[]")
}
