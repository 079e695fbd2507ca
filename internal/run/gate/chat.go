package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

const (
	// minCachedBytes is about the shortest prefix that any provider caches.
	minCachedBytes = 2048
	// lossCap is that of a probe which is likely to be lost, and so to stay on the books at its worst case.
	lossCap = 128
)

// Call is one request and its limits.
type Call struct {
	// Request has a MaxOutputTokens of 0 if the gate is to choose the cap.
	Request *model.Request
	Input   forecast.Input
	// MaxOutput, if set, bounds the cap that is chosen. CutAt is one that has cut this request's reply off.
	MaxOutput, CutAt int64
	Time             time.Duration
	Closing          bool
	// Probe returns the job's request with short, neutral values.
	Probe func() (*model.Request, forecast.Input)
	// OwnParams says that the row chose its parameters, and so is to blame if they are refused.
	OwnParams bool
	// Pack, if set, holds the items that the call serves.
	Pack ledger.Pack
}

// kind is the call's step or, for a pack, whose replies are far longer, a number of its own.
func (c *Call) kind(j *ledger.Journal) int64 {
	if c.Pack != nil {
		return ^j.Step
	}
	return j.Step
}

// chat is the operation of a Call.
type chat struct {
	*Route
	call *Call
	step int64
	// rates are the highest at which it can be billed.
	rates   *price.Rates
	isProbe bool
	// maxCap, if set, lies below a cap that the provider has refused.
	maxCap int64
}

// Call is Do for a request to the route's model.
func (r *Route) Call(ctx context.Context, j *ledger.Journal, call *Call) (*ledger.Entry, *model.Response, error) {
	op := &chat{Route: r, call: call, step: call.kind(j), rates: r.Target.Rates.For(call.Request.Params)}
	if call.CutAt >= endlessCap {
		// The first row to go further goes alone, so that if it never ends the others do not follow.
		if err := j.CommitSettlement(); err != nil {
			return nil, nil, err
		}
		done, err := leaderOf(&r.leaders, endlessCap).await(r.batch.Stop, 1)
		if err != nil {
			return nil, nil, err
		}
		if done != nil {
			defer done(true)
		}
	}
	if call.CutAt > 0 {
		if err := op.checkRaise(); err != nil {
			return nil, nil, err
		}
	}
	return r.Do(ctx, j, op)
}

func (c *chat) Terms() Terms {
	messages := c.call.Request.Messages
	return Terms{
		Input: c.call.Input.Estimate, Time: c.call.Time, Closing: c.call.Closing, Prefix: c.prefix(), Pack: c.call.Pack,
		Shape: Shape{Step: c.step, LaterTurn: len(messages) > 1, Attaches: len(messages) > 0 && messages[0].Attachments != nil},
	}
}

func (c *chat) prefix() uint64 {
	if !c.Target.Traits.WarmsCache {
		return 0
	}
	hash, size := fnv.New64a(), 0
	for _, part := range append([]string{c.call.Request.System}, c.call.Request.Cached...) {
		written, _ := io.WriteString(hash, part) // Hashes never fail.
		size += written
	}
	if size < minCachedBytes {
		return 0
	}
	return hash.Sum64()
}

func (c *chat) OutputCap() int64 {
	wanted, _ := c.caps()
	return wanted
}

func (c *chat) Worst(maxOutput int64) ledger.Tally {
	input := c.bounds.of(c.step, c.call)
	if context := int64(c.Target.Traits.ContextTokens); context > 0 {
		input = min(input, context)
	}
	wanted, least := c.caps()
	worst := Worst(c.rates, input, max(min(wanted, maxOutput), least))
	if markup := c.replies.highestMarkup(); markup > 1 {
		worst.Cost = int64(math.Ceil(min(float64(worst.Cost)*markup, 1e18)))
	}
	return worst
}

func (c *chat) Send(ctx context.Context, reserved ledger.Tally) (*model.Response, error) {
	request, sent := *c.call.Request, time.Now()
	request.MaxOutputTokens, request.MaxPrice = int(reserved.Output), c.maxPrice()
	request.Flex = c.usesFlex()
	request.Stream = c.call.CutAt > 0 || c.replies.slow.Load() || thinksHard(request.Params)
	response, err := c.generate(ctx, &request)
	if c.replies.noteTime(time.Since(sent), err); err != nil {
		return nil, err
	}
	if err := c.checkServed(response); err != nil {
		return nil, err
	}
	blank := response.Stop == model.Done && response.Message.Text == "" && response.Message.ToolCalls == nil
	if c.replies.noteBlank(blank) {
		return nil, &model.Error{Fault: model.Transient, Status: http.StatusOK, Message: "every reply is blank", Usage: response.Usage, MaybeBilled: true, Raw: response.Raw}
	}
	if c.isProbe {
		return response, nil
	}
	if request.Flex && response.Usage != nil && !strings.Contains(response.Usage.Tier, "flex") {
		c.Warn(c.Name + " did not say that it answered in its flex tier, so such calls are booked at the full price")
	}
	usage, cut := usageOf(response, c.call.Input.Estimate), response.Stop == model.Truncated
	c.replies.noteCap(reserved.Output, c.maxCap > 0)
	c.replies.noteMarkup(markupOf(c.rates, usage))
	switch {
	case cut && usage.OutputTokens >= job.CapLimit(c.Target.Traits)*9/10:
		c.replies.noteEndless()
	case !blank && (!cut || c.call.CutAt == 0 && usage.OutputTokens < endlessCap):
		// A long reply that is cut off may have no end, and says nothing of the others.
		c.replies.noteLength(c.step, usage.OutputTokens, !cut)
	}
	if isReport(response.Usage) && c.batch.reservesOutput() {
		c.bounds.note(c.step, c.call, reserved.Input, usage.InputTokens)
	}
	return response, nil
}

// generate keeps a faulty model of a library's user from ending the process.
func (r *Route) generate(ctx context.Context, request *model.Request) (response *model.Response, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			response, err = nil, &model.Error{Fault: model.Rejected, Message: fmt.Sprint("the model panicked: ", cause), MaybeBilled: true}
		}
	}()
	if response, err = r.model.Generate(ctx, request); err != nil {
		return nil, err
	}
	if response == nil {
		return nil, errors.New("the model returned neither a response nor an error")
	}
	return response, nil
}

// maxPrice keeps a server that chooses among vendors to the rates at which calls are reserved.
func (c *chat) maxPrice() *model.Price {
	rates, b := c.rates, c.batch
	if rates == nil || cmp.Or(b.Settings.GlobalBudget.CostUSD, b.Settings.ItemBudget.CostUSD, b.ProjectBudget.CostUSD) == nil {
		return nil
	}
	for rates.Long != nil {
		rates = rates.Long
	}
	return &model.Price{Input: rates.Input.Dollars(), Output: rates.Output.Dollars()}
}

func (c *chat) Amend(reserved ledger.Tally, fault *model.Error) (bool, error) {
	if lowered, err := c.lowerCap(reserved.Output, fault); lowered || err != nil || !c.call.OwnParams || fault.Fault != model.Misconfigured {
		return lowered, err
	}
	return false, &job.Fault{Code: job.InvalidRow, Message: haltFor(c.Name, fault).Message}
}

// Probe keeps the row's own cap where it can, since that may be what the provider refuses.
func (c *chat) Probe(likelyLost bool) Operation {
	call := &Call{MaxOutput: safeCap}
	call.Request, call.Input = c.call.Probe()
	probe := &chat{Route: c.Route, call: call, step: c.step, rates: c.rates, isProbe: true}
	if !c.call.OwnParams {
		call.Request.MaxOutputTokens = c.call.Request.MaxOutputTokens
	}
	if likelyLost && minCap(model.Traits{}, call.Request.Params) <= lossCap {
		call.Request.MaxOutputTokens = int(min(probe.OutputCap(), lossCap))
	}
	return probe
}
