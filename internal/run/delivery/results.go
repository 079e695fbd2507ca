package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/model"
)

// One transaction settles up to this many results, or this many bytes of them.
const (
	pageResults = 500
	pageBytes   = 4 << 20
)

// strike is the result of a call whose failure counts against its row.
const strike = "strike"

// collection is the reading of one submission's results.
type collection struct {
	*deliverer
	lane   *lane
	sub    *ledger.Submission
	status batchapi.Status
	rates  *price.Rates

	page  []ledger.Settlement
	bytes int
	// finished holds the items that the page finishes, by row.
	finished map[int64]*ledger.Item

	responses int
	// progressed says that some row came nearer to its end. Without it, setback says why none did.
	progressed bool
	setback    *model.Error
	halt       error
}

// collect settles all the calls of a submission that has ended.
func (d *deliverer) collect(ctx context.Context, l *lane, sub *ledger.Submission, status batchapi.Status) error {
	if err := d.loadPipeline(ctx); err != nil {
		return err
	}
	d.Observer.Waiting("reading the provider's results")
	r := &collection{deliverer: d, lane: l, sub: sub, status: status, rates: l.Target.Priced(d.batch.Settings, d.batch.Models).Rates.Batch(), finished: map[int64]*ledger.Item{}, setback: status.Fault}
	unrun := "the provider gave no result"
	if status.Fault != nil {
		r.halt, unrun = l.haltFor(status.Fault), status.Fault.Error()
	}
	if err := r.read(ctx); err != nil {
		return err
	}
	if err := r.settleRest(ctx, unrun); err != nil {
		return err
	}
	if err := d.finish(ctx, sub); err != nil {
		return err
	}
	l.queue.ended(sub)
	switch {
	case d.recalls(sub):
		return nil
	case r.halt != nil:
		// Only now, so that a resume does not meet the same results again.
		return r.halt
	case r.progressed:
		l.stalled = trouble{}
		return nil
	}
	err := l.wait(&l.stalled, cmp.Or(r.setback, &model.Error{Message: "a submission ended with no call run"}), gate.LongestOutage)
	if outage, pauses := errors.AsType[*gate.Halt](err); pauses && r.setback != nil && !gate.IsDown(r.setback) && d.batch.Counts.Succeeded > 0 && d.batch.Counts.Unfinished() == sub.Requests {
		outage.Message += "; other rows were answered, so the fault may lie with those that are left, and --delivery live finds out"
	}
	return err
}

func (r *collection) read(ctx context.Context) error {
	timed, cancel := context.WithTimeout(ctx, transferTime)
	defer cancel()
	for result, err := range r.lane.Results(timed, r.sub.ID) {
		if err != nil {
			// What has come is kept, so that a download that keeps breaking still gets on.
			return cmp.Or(r.commit(ctx), err)
		}
		if id, ours := gate.ParseCallID(result.ID); ours {
			r.page = append(r.page, ledger.Settlement{CallID: id, End: r.judge(result)})
		}
		if len(r.page)*r.pipeline.PackRows() >= pageResults || r.bytes > pageBytes {
			if err := r.commit(ctx); err != nil {
				return err
			}
		}
	}
	return r.commit(ctx)
}

func (r *collection) commit(ctx context.Context) error {
	if len(r.page) == 0 {
		return nil
	}
	if err := r.Store.Settle(ctx, r.batch, r.sub, r.page); err != nil {
		return err
	}
	for _, row := range slices.Sorted(maps.Keys(r.finished)) {
		if r.Finished != nil {
			r.Finished(r.batch, r.finished[row])
		}
	}
	clear(r.finished)
	r.page, r.bytes = nil, 0
	return nil
}

// settleRest ends the calls that had no result. As many as the provider says it answered may have been billed.
func (r *collection) settleRest(ctx context.Context, why string) error {
	withheld := int64(r.status.Answered - r.responses)
	if withheld > 0 && r.sub.Calls > 0 {
		r.Observer.Warn("the provider ran calls of its batch " + r.sub.ID + " and gave no results for them, so they stay charged at their worst case")
	}
	if err := r.Store.SettleRest(ctx, r.batch, r.sub, withheld, ending(ledger.Lost, "the provider may have run the call, and gave no result")); err != nil {
		return err
	}
	return r.Store.SettleRest(ctx, r.batch, r.sub, math.MaxInt64, ending(ledger.Rejected, why))
}

func ending(state ledger.State, message string) func(*ledger.Settling) {
	return func(call *ledger.Settling) { call.State, call.Message = state, message }
}

// judge does the slow part of settling a result, and returns the part for the transaction.
func (r *collection) judge(result batchapi.Result) func(*ledger.Settling) {
	switch {
	case result.Response != nil:
		r.responses++
		r.progressed, r.bytes = true, r.bytes+len(result.Response.Raw)
		return r.answered(result.Response)
	case result.Err != nil:
		r.bytes += len(result.Err.Raw)
		return r.refused(result.Err)
	case !r.recalls(r.sub):
		r.Observer.Warn(fmt.Sprintf("the provider reports calls of its batch %s as %s; they cost nothing, and are submitted again", r.sub.ID, result.NotRun))
	}
	return ending(ledger.Rejected, string(result.NotRun)+" in the provider's batch before it was run")
}

// answered leaves a reply for the item's agent to go on from, unless it is all
// that the item needs. Such an item succeeds at once, even if its batch was
// cancelled or has no budget left.
func (r *collection) answered(response *model.Response) func(*ledger.Settling) {
	turn := transcript.TurnOf(response)
	var answer []byte
	var confidence job.Confidence
	accept := func(row []byte) {
		if r.endsWithAnswer() {
			answer, confidence = agent.Accept(r.pipeline.Steps[0].Prompt, row, turn)
		}
	}
	// Quotes need the row, which only the transaction has.
	needsRow := r.pipeline.HasQuotes()
	if !needsRow {
		accept(nil)
	}
	if response.Warning != "" {
		r.Observer.Warn(response.Warning)
	}
	if response.Usage == nil {
		r.Observer.Warn(r.lane.name + " reports no usage, so its calls stay charged at their worst case")
	}
	return func(call *ledger.Settling) {
		call.State, call.Raw, call.Usage = ledger.Unreported, response.Raw, ledger.Tally{Unpriced: call.Reserved.Unpriced}
		if response.Usage != nil {
			call.State, call.Usage = ledger.Answered, gate.Bill(r.rates, *response.Usage)
		}
		if needsRow && call.Pack == nil {
			accept(call.Item.Data)
		}
		switch {
		case call.Pack != nil:
			r.judgePack(call.Pack, turn)
		case answer == nil:
			call.Result = transcript.Encode(*turn)
		default:
			call.Outcome, call.Result, call.Confidence = ledger.Succeeded, answer, confidence
			r.finishItem(call)
		}
	}
}

// endsWithAnswer says whether an item has nothing left to do once it has a valid answer.
func (r *collection) endsWithAnswer() bool {
	p := r.pipeline
	return p.Single && p.Plan.Kind == job.Table && !p.KeepsRunFolders() && p.Access() == tool.NoWorkspace
}

func (r *collection) finishItem(call *ledger.Settling) {
	call.Finishes, call.Size = true, r.pipeline.Size(record.Parse(call.Item.Data))
	r.finished[call.Item.Number] = call.Item
}

// refused ends the row's attempt if the fault is its own, and otherwise leaves the call to be made again.
func (r *collection) refused(fault *model.Error) func(*ledger.Settling) {
	verdict := gate.Judge(r.lane.name, fault)
	own, _ := errors.AsType[*job.Fault](verdict)
	if r.setback = fault; own == nil {
		r.halt = cmp.Or(r.halt, verdict)
	}
	return func(call *ledger.Settling) {
		gate.Refuse(r.rates, call.Entry, fault)
		ends := own
		if verdict == nil && fault.Fault != model.Throttled {
			ends = r.countStrike(call, fault)
		}
		if ends != nil {
			r.progressed, call.Outcome, call.Message = true, ends.Code, ends.Message
		}
	}
}

// countStrike tells a row that the provider cannot answer from an outage, which
// must fail no row. It returns the row's fault once that has been resent enough.
func (r *collection) countStrike(call *ledger.Settling, fault *model.Error) *job.Fault {
	strikes := 0
	for _, e := range call.Earlier() {
		if e.HasReply() || e.Outcome != "" || e.State == ledger.Retried {
			strikes = 0
		} else if e.Kind == ledger.CallEntry && string(e.Result) == strike {
			strikes++
		}
	}
	if r.status.Answered == 0 && fault.Usage == nil && (strikes == 0 || gate.IsDown(fault)) {
		return nil
	}
	if r.progressed, call.Result = true, []byte(strike); strikes+1 < gate.ErrorStrikes && (call.Pack == nil || strikes+1 < packStrikes) {
		return nil
	}
	return &job.Fault{Code: job.ProviderError, Message: fmt.Sprintf("%s (submitted %d times)", fault, strikes+1)}
}
