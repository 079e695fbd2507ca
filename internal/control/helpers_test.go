package control

import (
	"context"
	"encoding/csv"
	"os"
	"path/filepath"
	"testing"

	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/gate/gatetest"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

// answerer gives a model's reply to a prompt.
type answerer func(prompt string) *model.Response

// fiveToOne prices output at five times input.
var fiveToOne = &price.Rates{Input: price.Dollar, Output: 5 * price.Dollar, CacheRead: price.Dollar, CacheWrite: price.Dollar}

func openWithModels(t *testing.T, models map[string]answerer) *Services {
	return openAtRates(t, fiveToOne, models)
}

func openAtRates(t *testing.T, rates *price.Rates, models map[string]answerer) *Services {
	t.Helper()
	resolve := func(name string) (*config.Target, error) {
		fake := modeltest.New(func(_ context.Context, request *model.Request) (*model.Response, error) {
			return models[name](request.Messages[0].Text), nil
		})
		return &config.Target{
			Traits: model.Traits{Name: "test/" + name}, Rates: rates,
			Open: func(context.Context) (model.Model, error) { return fake, nil },
		}, nil
	}
	s, err := Open(t.Context(), t.TempDir(), &config.Config{}, resolve)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func writeTable(t *testing.T, rows [][]string) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "rows.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := csv.NewWriter(file).WriteAll(rows); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

// labelJob asks the model of the batch's own name for a label for each text.
func labelJob(t *testing.T, name, source string) *job.Job {
	t.Helper()
	expanded, err := schema.Expand("label")
	if err != nil {
		t.Fatal(err)
	}
	j := &job.Job{BatchID: name, Dataset: &job.Dataset{Source: source}}
	j.Model, j.PromptTemplate, j.OutputSchema, j.MaxRetries = name, "%{text}", expanded, new(0)
	return j
}

func runJob(t *testing.T, s *Services, j *job.Job, pilot int) {
	t.Helper()
	p, err := s.Preflight.Check(t.Context(), preflight.Request{Job: j, Pilot: pilot})
	if err == nil {
		_, err = s.Preflight.Launch(t.Context(), p)
	}
	if err == nil {
		err = host.New(s.Store, s.Config, s.Resolve, false).Execute(t.Context(), p.BatchID, gatetest.Deaf{})
	}
	if err != nil {
		t.Fatal(err)
	}
}
