package model_test

import (
	"context"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/config"
	"github.com/tranche/tranche/internal/gate/gatetest"
	"github.com/tranche/tranche/internal/host"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/price"
	"github.com/tranche/tranche/internal/service"
	"github.com/tranche/tranche/model"
)

// The bills are for the usage that every format's answer reports, from dollars for a million tokens.
func TestBillsFollowPublishedRates(t *testing.T) {
	bills := map[string]float64{
		"chat":       4000*2.5 + 6000*0.25 + 500*15,
		"azure":      4000*2.5 + 6000*0.25 + 500*15,
		"responses":  3000*0.2 + 1000*0.25 + 6000*0.02 + 500*1.2,
		"openrouter": 3000*1 + 1000*1.25 + 6000*0.1 + 500*5,
		"groq":       4000*0.15 + 6000*0.075 + 500*0.6,
		"deepseek":   4000*0.27 + 6000*0.07 + 500*1.1,
		"anthropic":  3000*1 + 1000*1.25 + 6000*0.1 + 500*5,
		"gemini":     4000*0.5 + 6000*0.05 + 500*3,
		"vertex":     4000*1.25 + 6000*0.125 + 500*10,
		"bedrock":    1.1 * (3000*1 + 1000*1.25 + 6000*0.1 + 500*5),
	}
	for name, millionths := range bills {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, subjectNamed(name))
			r.fake.answer(reply{body: r.format.text(r.format.done)})
			rates := price.Lookup(r.provider, r.model, time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC))
			if got, want := ledgerCost(t, r.adapter, rates), price.USD(millionths*1000); got != want {
				t.Errorf("the ledger has %d billionths, and the bill %d", got, want)
			}
		})
	}
}

// ledgerCost runs a batch of one prompt, and returns what the store says that it cost.
func ledgerCost(t *testing.T, adapter model.Model, rates *price.Rates) price.USD {
	ctx := t.Context()
	resolve := func(string) (*config.Target, error) {
		return &config.Target{Traits: adapter.Traits(), Rates: rates, Open: func(context.Context) (model.Model, error) { return adapter, nil }}, nil
	}
	svc, err := service.Open(ctx, t.TempDir(), &config.Config{Outputs: config.Outputs{Root: t.TempDir()}}, resolve)
	if err != nil {
		t.Fatal(err)
	}
	defer svc.Close()
	request := service.Request{Job: &job.Job{BatchID: "bill"}, Prompts: []string{"hi"}}
	request.Job.Model = "billed"
	checked, err := svc.Preflight(ctx, request)
	if err == nil {
		_, err = svc.Launch(ctx, checked, 0)
	}
	if err == nil {
		err = host.New(svc.Store, svc.Config, resolve, false).Execute(ctx, "bill", gatetest.Deaf{})
	}
	if err != nil {
		t.Fatal(err)
	}
	b, err := svc.Batch(ctx, "bill")
	if err != nil || b.Counts.Succeeded != 1 || b.Usage.CostUSD == nil {
		t.Fatalf("the batch is %+v; %v", b, err)
	}
	return *b.Usage.CostUSD
}
