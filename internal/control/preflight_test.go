package control

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

func openWithABabbler(t *testing.T) (s *Services, source string) {
	t.Helper()
	s = openWithModels(t, map[string]answerer{"b": func(string) *model.Response { return modeltest.Text("no JSON") }})
	return s, writeTable(t, [][]string{{"text"}, {"one"}, {"two"}, {"three"}})
}

func checkJob(t *testing.T, s *Services, request preflight.Request) *preflight.Preflight {
	t.Helper()
	p, err := s.Preflight.Check(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTheCeilingCountsWhatRetriedItemsHaveSpent(t *testing.T) {
	s, source := openWithABabbler(t)
	j := labelJob(t, "b", source)
	j.MaxOutputTokens = new(100)
	first := checkJob(t, s, preflight.Request{Job: j}).Forecast.Ceiling
	runJob(t, s, j, 0)
	foreseen := checkJob(t, s, preflight.Request{Job: j, RetryFailed: true}).Forecast.Ceiling
	b, err := s.Lifecycle.Apply(t.Context(), "b", lifecycle.Change{Action: job.Retry})
	if err != nil {
		t.Fatal(err)
	}
	for _, ceiling := range []job.Budget{foreseen, b.Forecast.Ceiling} {
		if *first.ModelCalls != 3 || *ceiling.ModelCalls != 6 || *ceiling.CostUSD != *first.CostUSD+*b.Usage.CostUSD {
			t.Errorf("the ceiling went from %s to %s, after %s was spent", first, ceiling, b.Usage.CostUSD)
		}
	}
}

func TestPreflightWarnsOfABudgetThatNoCallFits(t *testing.T) {
	s, source := openWithABabbler(t)
	for outputCap, warns := range map[int]bool{4096: true, 256: false} {
		j := labelJob(t, "b", source)
		j.GlobalBudget.CostUSD, j.MaxOutputTokens = new(price.Dollar/100), &outputCap
		p := checkJob(t, s, preflight.Request{Job: j})
		if !p.BudgetFit.Global || strings.Contains(fmt.Sprint(p.Warnings), "--max-output-tokens") != warns {
			t.Errorf("at a cap of %d: %+v, %q", outputCap, p.BudgetFit, p.Warnings)
		}
	}
}

func TestPreflightWarnsOfAModelThatNoStepUses(t *testing.T) {
	s, source := openWithABabbler(t)
	j := &job.Job{Dataset: &job.Dataset{Source: source}}
	j.Model, j.Steps = "other", []job.Step{{Name: "ask", SaveAs: "answer", Ask: job.Ask{Model: "b", PromptTemplate: "{text}"}}}
	if got := checkJob(t, s, preflight.Request{Job: j}).Warnings; len(got) != 1 || !strings.Contains(got[0].Text, "other is not used") {
		t.Errorf("got %q", got)
	}
}

func TestAFreshBatchWithANameCanBeRetriedByTheSameLine(t *testing.T) {
	s, source := openWithABabbler(t)
	request := preflight.Request{Job: labelJob(t, "b", source), Fresh: true}
	if _, err := s.Preflight.Create(t.Context(), checkJob(t, s, request)); err != nil {
		t.Fatal(err)
	}
	runJob(t, s, request.Job, 0)
	if _, err := s.Preflight.Check(t.Context(), request); problem.CodeOf(err) != problem.InvalidJob {
		t.Errorf("a finished batch's id was free: %v", err)
	}
	if request.RetryFailed = true; checkJob(t, s, request).RowsLeft() != 3 {
		t.Error("its failed rows are not left to do")
	}
}

func TestAnEmptyKeySelectsNoItem(t *testing.T) {
	s, source := openWithABabbler(t)
	runJob(t, s, labelJob(t, "b", source), 0)
	for _, keys := range [][]string{{}, {""}} {
		if _, err := s.Lifecycle.Apply(t.Context(), "b", lifecycle.Change{Action: job.Rewind, Step: "prompt", ItemKeys: keys}); problem.CodeOf(err) != problem.Usage {
			t.Errorf("the keys %q gave %v", keys, err)
		}
	}
}

func TestASidecarOverwritesNoInput(t *testing.T) {
	s, source := openWithABabbler(t)
	output := filepath.Join(t.TempDir(), "out.jsonl")
	if err := os.Rename(source, output+".schema.json"); err != nil {
		t.Fatal(err)
	}
	for format, want := range map[string]problem.Code{"jsonl": "", "parquet-ready": problem.Usage} {
		if err := s.Exports.CheckOutput(t.Context(), output, format, 3, output+".schema.json"); problem.CodeOf(err) != want {
			t.Errorf("%s: %v", format, err)
		}
	}
}
