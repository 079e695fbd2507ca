package model_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/gate/gatetest"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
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
		"deepseek":   4000*0.14 + 6000*0.0028 + 500*0.28,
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
	svc, err := control.Open(ctx, t.TempDir(), &config.Config{Outputs: config.Outputs{Root: t.TempDir()}}, resolve)
	if err != nil {
		t.Fatal(err)
	}
	defer svc.Close()
	request := preflight.Request{Job: &job.Job{BatchID: "bill"}, Prompts: []string{"hi"}}
	request.Job.Model = "billed"
	checked, err := svc.Preflight.Check(ctx, request)
	if err == nil {
		_, err = svc.Preflight.Launch(ctx, checked)
	}
	if err == nil {
		err = host.New(svc.Store, svc.Config, resolve, false).Execute(ctx, "bill", gatetest.Deaf{})
	}
	if err != nil {
		t.Fatal(err)
	}
	b, err := svc.Batches.Get(ctx, "bill")
	if err != nil || b.Counts.Succeeded != 1 || b.Usage.CostUSD == nil {
		t.Fatalf("the batch is %+v; %v", b, err)
	}
	return *b.Usage.CostUSD
}

func TestCostsAndTiersAreRead(t *testing.T) {
	const chat, counts = `{"choices":[{"message":{"content":"x"}}],`, `"usage":{"prompt_tokens":9,"completion_tokens":1`
	costHeader := func(cost string) map[string]string { return map[string]string{"x-litellm-response-cost": cost} }
	for _, c := range []struct {
		subject string
		out     reply
		want    string
	}{
		{"openrouter", reply{body: chat + counts + `,"cost":0.5,"is_byok":false,"cost_details":{"upstream_inference_cost":0.5}}}`}, "$0.5"},
		{"openrouter", reply{body: chat + counts + `,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":5}}}`}, "$5.25"},
		{"openrouter", reply{body: chat + counts + `,"cost":0,"is_byok":true}}`}, ""},
		{"openrouter", reply{body: chat + counts + `,"cost":0,"is_byok":false}}`}, "$0"},
		{"chat", reply{body: chat + counts + `,"cost":0.005}}`}, "$0.005"},
		{"chat", reply{body: chat + counts + `,"cost":0}}`}, ""},
		{"chat", reply{body: chat + counts + `,"cost":-1}}`}, ""},
		{"chat", reply{body: chat + counts + `}}`, header: costHeader("2.5e-05")}, "$2.5e-05"},
		{"chat", reply{body: chat + counts + `}}`, header: costHeader("NaN")}, ""},
		{"chat", reply{body: chat + counts + `},"service_tier":"priority"}`}, "priority"},
		{"chat", reply{body: chat + counts + `},"service_tier":"default"}`}, ""},
		{"responses", reply{body: responsesFormat.text(`"service_tier":"flex"`)}, "flex"},
		{"anthropic", reply{body: `{"stop_reason":"end_turn","usage":{"input_tokens":9,"output_tokens":1,"service_tier":"standard","speed":"fast","inference_geo":"us"}}`}, "fast+us"},
		{"vertex", reply{body: `{"candidates":[{}],"usageMetadata":{"promptTokenCount":9,"trafficType":"ON_DEMAND_PRIORITY"}}`}, "priority"},
		{"gemini", reply{body: geminiFormat.text("STOP"), header: map[string]string{"x-gemini-service-tier": "flex"}}, "flex"},
		{"bedrock", reply{body: `{"serviceTier":{"type":"priority"},` + converseFormat.text("end_turn")[1:]}, "priority"},
	} {
		t.Run(c.subject, func(t *testing.T) {
			response, _, err := newRig(t, subjectNamed(c.subject)).call(ask("hi"), c.out)
			got := must(response, err)(t).Usage.Tier
			if cost := response.Usage.CostUSD; cost != nil {
				got += fmt.Sprint("$", *cost)
			}
			if got != c.want {
				t.Errorf("%+v gave %q, want %q", c.out, got, c.want)
			}
		})
	}
}

func TestOnlyOpenRouterIsToldTheHighestPrice(t *testing.T) {
	everyAdapter(t, func(r rig) {
		request := withExtra(ask("hi"), "provider", `{"sort":"latency"}`)
		request.MaxPrice = &model.Price{Input: 0.15, Output: 2}
		if body := r.sent(request).body; r.name == "openrouter" {
			r.contains(body, `"provider":{"sort":"latency","max_price":{"prompt":0.15,"completion":2}}`, `{"id":"context-compression","enabled":false}`)
		} else if strings.Contains(body, "price") {
			r.Errorf("sent %s", body)
		}
	})
}
