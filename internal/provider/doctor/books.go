package doctor

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strings"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// priceTolerance allows for rounding in what a server reports.
const priceTolerance = 0.02

func (c *Call) price(rates *price.Rates) {
	if c.usage == nil {
		return
	}
	usage := *c.usage
	c.Input, c.Output, c.CacheRead, c.CacheWrite = usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens, usage.CacheWriteTokens
	if reported, ok := price.Reported(usage); ok {
		c.ReportedCost = &reported
	}
	if usage.CostUSD = nil; rates != nil {
		c.ListedCost = new(rates.Cost(usage))
	}
}

// checkBooks adds the checks that are about all the calls.
func (r *Report) checkBooks(target *config.Target) {
	var answered []Call
	for _, call := range r.Calls {
		if call.Fault == "" {
			answered = append(answered, call)
		}
		if cost := cmp.Or(call.ReportedCost, call.ListedCost); cost != nil {
			r.Cost = new(*cmp.Or(r.Cost, new(price.USD)) + *cost)
		}
	}
	if answered != nil {
		r.Checks = append(r.Checks, checkUsage(answered), checkPrice(answered, target.Rates), checkLimits(answered[0].limits))
	}
}

func checkUsage(calls []Call) Check {
	var counted, estimated int64
	var silent []string
	for _, call := range calls {
		switch {
		case call.usage == nil:
			silent = append(silent, call.Check)
		case call.Input > call.InputBound:
			return Check{"usage", Failed, fmt.Sprintf("the %s call was billed %s input tokens where at most %s would be reserved, so a budget can be passed",
				call.Check, text.Number(call.Input), text.Number(call.InputBound))}
		case call.Output > call.OutputCap:
			return Check{"usage", Failed, fmt.Sprintf("the %s call was billed %s output tokens, above its cap of %s", call.Check, text.Number(call.Output), text.Number(call.OutputCap))}
		case call.CacheRead+call.CacheWrite > call.Input:
			return Check{"usage", Failed, fmt.Sprintf("the %s call counts more cached tokens than input tokens, so costs will be too low", call.Check)}
		case call.Check != "image":
			counted, estimated = counted+call.Input, estimated+call.InputEstimate
		}
	}
	if silent != nil {
		return Check{"usage", Warning, fmt.Sprintf("none came with %d of %s (%s), and such calls are charged at their worst case", len(silent), text.Count(len(calls), "call"), text.List(silent, 3))}
	}
	return Check{"usage", OK, fmt.Sprintf("every call was within what a budget reserves; %s input tokens of text were counted, and %s estimated", text.Number(counted), text.Number(estimated))}
}

func checkPrice(calls []Call, rates *price.Rates) Check {
	if rates == nil {
		return Check{"price", Warning, "unknown, so a budget in dollars is refused; give the model a profile with a price"}
	}
	var listed, reported price.USD
	assumed := fmt.Sprintf("%s in and %s out for a million tokens", rates.Input, rates.Output)
	for _, call := range calls {
		if call.ReportedCost != nil {
			listed, reported = listed+*call.ListedCost, reported+*call.ReportedCost
		}
	}
	if usage := calls[0].usage; usage != nil && usage.Tier != "" {
		assumed += ", before the tier " + usage.Tier
	}
	compared := fmt.Sprintf("the server billed %s, and %s make %s", reported, assumed, listed)
	switch gap := float64(reported - listed); {
	case listed+reported == 0:
		return Check{"price", OK, assumed + "; the server reports no cost, so only its invoice can confirm that"}
	case math.Abs(gap) <= priceTolerance*float64(listed):
		return Check{"price", OK, compared}
	case gap > 0:
		return Check{"price", Failed, compared + ", so forecasts will be too low; give the model a profile with its price"}
	}
	return Check{"price", Warning, compared + ", so forecasts will be too high"}
}

func checkLimits(limits model.RateLimits) Check {
	var named []string
	for _, limit := range []struct {
		unit string
		model.RateLimit
	}{{"calls", limits.Requests}, {"tokens", limits.Tokens}, {"input tokens", limits.InputTokens}, {"output tokens", limits.OutputTokens}} {
		if limit.PerMinute > 0 {
			named = append(named, text.Number(limit.PerMinute)+" "+limit.unit)
		}
	}
	if named == nil {
		return Check{"rate limits", OK, "the server names none, so a run learns them from its refusals"}
	}
	return Check{"rate limits", OK, strings.Join(named, ", ") + " a minute"}
}

// hideAddress keeps only the host, since a gateway's path can hold an account's name or a token.
func (r *Report) hideAddress(address string) {
	parsed, err := url.Parse(address)
	if err != nil {
		return
	}
	r.Host = parsed.Host
	var hidden []string
	for part := range strings.SplitSeq(parsed.EscapedPath(), "/") {
		// Shorter parts are words such as v1 and openai.
		if len(part) >= 8 {
			hidden = append(hidden, part, "…")
		}
	}
	hide := strings.NewReplacer(hidden...)
	for i := range r.Checks {
		r.Checks[i].Detail = text.Line(hide.Replace(r.Checks[i].Detail), 500)
	}
}
