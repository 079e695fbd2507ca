// Package doctor tries a model with a few small calls, and holds what comes back against what tranche assumes.
package doctor

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/wait"
	"github.com/tranche/tranche/model"
)

const (
	// callTime lets a local server load its model.
	callTime = 2 * time.Minute
	// maxResends covers the refusals from which an adapter learns how to write its calls.
	maxResends = 3
	maxDelay   = 5 * time.Second
	// usualOutput is what a reply of a few words takes, with a little reasoning.
	usualOutput = 100
)

// Status is how a check ended.
type Status string

// The statuses. A warning is about the model or a feature that it lacks; a failure would harm a run.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Check is one line of a report.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
}

// Report holds no key, and of the address only its host.
type Report struct {
	Model  string  `json:"model"`
	Host   string  `json:"host"`
	Checks []Check `json:"checks"`
	Calls  []Call  `json:"calls"`
	// Cost is nil when the price is unknown.
	Cost *price.USD `json:"cost_usd"`
}

// Call is a call that was sent: what tranche expected of it, and what the provider said.
type Call struct {
	Check   string  `json:"check"`
	Seconds float64 `json:"seconds"`
	// Fault is empty for a call that was answered.
	Fault         string     `json:"fault"`
	InputEstimate int64      `json:"input_estimate"`
	InputBound    int64      `json:"input_bound"`
	OutputCap     int64      `json:"output_cap"`
	Input         int64      `json:"input_tokens"`
	Output        int64      `json:"output_tokens"`
	CacheRead     int64      `json:"cache_read_tokens"`
	CacheWrite    int64      `json:"cache_write_tokens"`
	ListedCost    *price.USD `json:"listed_cost_usd"`
	ReportedCost  *price.USD `json:"reported_cost_usd"`
	usage         *model.Usage
	limits        model.RateLimits
}

// Failed says whether any check did.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == Failed })
}

// Estimate is what Examine will cost. The amounts are nil when the price is unknown.
type Estimate struct {
	Calls          int
	Expected, Most *price.USD
}

// EstimateFor sends nothing.
func EstimateFor(target *config.Target) (estimate Estimate) {
	var expected, most price.USD
	rates := target.Rates.For(target.Params)
	for _, t := range trialsFor(target) {
		if t.unable != "" {
			continue
		}
		estimate.Calls += t.calls
		if input := measure(t.request, target.Traits); rates != nil {
			output := int64(t.request.MaxOutputTokens)
			expected += price.USD(t.calls) * rates.Cost(model.Usage{InputTokens: input.Estimate, OutputTokens: min(output, usualOutput)})
			// A second turn also holds the first reply.
			most += price.USD(t.calls) * rates.Ceiling(input.Bound+int64(t.calls-1)*output, output)
		}
	}
	if rates != nil {
		estimate.Expected, estimate.Most = &expected, &most
	}
	return estimate
}

// Examine runs the trials. It fails only if the model cannot be opened or ctx ends.
func Examine(ctx context.Context, target *config.Target) (*Report, error) {
	opened, err := target.Open(ctx)
	if err != nil {
		return nil, err
	}
	trials := trialsFor(target)
	sessions := make([]*session, len(trials))
	report := &Report{Model: target.Traits.Name, Checks: make([]Check, len(trials))}
	var others sync.WaitGroup
	for i, t := range trials {
		sessions[i] = &session{target: target, model: opened, name: t.name}
		switch {
		case i == 0:
			// A wrong key or address is then met once, and the others gain from what the adapter has learnt.
			report.Checks[i] = sessions[i].run(ctx, t)
		case report.Checks[0].Status == Failed:
			report.Checks[i] = Check{t.name, Skipped, "the first call failed"}
		default:
			others.Go(func() { report.Checks[i] = sessions[i].run(ctx, t) })
		}
	}
	others.Wait()
	for _, s := range sessions {
		report.Calls = append(report.Calls, s.calls...)
	}
	report.checkBooks(target)
	report.hideAddress(target.Traits.Address)
	return report, ctx.Err()
}

// session is the calls of one trial.
type session struct {
	target *config.Target
	model  model.Model
	name   string
	calls  []Call
	// remark is the last thing that the adapter had to work around.
	remark string
}

func (s *session) run(ctx context.Context, t trial) Check {
	if t.unable != "" {
		return Check{t.name, Skipped, t.unable}
	}
	status, detail, err := t.try(ctx, s, t.request)
	if err != nil {
		status, detail = Failed, err.Error()
		// Any status can mean a missing feature: llama.cpp refuses an image with 500.
		if fault, ok := errors.AsType[*model.Error](err); ok && t.optional && fault.Status >= http.StatusBadRequest {
			status, detail = Warning, "refused, though plain text works: "+detail
		}
	} else if s.remark != "" {
		detail += "; " + s.remark
	}
	return Check{t.name, status, detail}
}

// ask sends a request again only after a fault that cannot have been billed, so that the estimate holds.
func (s *session) ask(ctx context.Context, request *model.Request) (*model.Response, error) {
	for resends := 0; ; resends++ {
		response, err := s.send(ctx, request)
		fault, classed := errors.AsType[*model.Error](err)
		if !classed || fault.Fault != model.Transient && fault.Fault != model.Throttled || fault.MaybeBilled || fault.Usage != nil || resends == maxResends {
			return response, err
		}
		s.remark = "sent again after " + fault.Error()
		if !wait.For(ctx, min(max(fault.Limits.RetryAfter, time.Duration(resends)*time.Second), maxDelay)) {
			return nil, ctx.Err()
		}
	}
}

func (s *session) send(ctx context.Context, request *model.Request) (*model.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	input, began := measure(request, s.target.Traits), time.Now()
	response, err := s.model.Generate(ctx, request)
	call := Call{
		Check: s.name, Seconds: time.Since(began).Round(time.Millisecond).Seconds(),
		InputEstimate: input.Estimate, InputBound: input.Bound, OutputCap: int64(request.MaxOutputTokens),
	}
	if err == nil {
		call.usage, call.limits = response.Usage, response.Limits
		if response.Warning != "" {
			s.remark = response.Warning
		}
	} else if fault, ok := errors.AsType[*model.Error](err); ok {
		call.Fault, call.usage = string(fault.Fault), fault.Usage
	} else {
		call.Fault = string(model.Rejected)
	}
	call.price(s.target.Rates.During(began, time.Now()))
	s.calls = append(s.calls, call)
	return response, err
}

func measure(request *model.Request, traits model.Traits) forecast.Input {
	var attached int64
	for _, file := range request.Messages[0].Attachments {
		_, tokens, _ := attachment.Inline(file.Name, file.Data, traits) // A model that takes no image is sent none.
		attached += tokens
	}
	return forecast.Measure(request, traits, attached)
}
