package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/agent"
	"github.com/tranche/tranche/internal/chat"
	"github.com/tranche/tranche/internal/gate"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/transcript"
	"github.com/tranche/tranche/model"
)

// requests is the one step of a batch whose rows are Chat Completions requests.
type requests struct {
	run     *Run
	schemas chat.Schemas
	// outlets holds, by a model's name, a function that opens it once.
	outlets sync.Map
}

// outlet is an open model, and the terms in which it takes lines.
type outlet struct {
	*gate.Route
	chat.Destination
}

// newRequests opens the models that could be opened when the batch was created,
// so that a host which lacks one of their keys fails no line for it.
func (r *Run) newRequests(ctx context.Context) (Step, error) {
	q := &requests{run: r}
	for name := range r.pipeline.Plan.Models {
		if _, err := q.open(ctx, name); err != nil {
			return nil, err
		}
	}
	return q.step, nil
}

func (q *requests) open(ctx context.Context, name string) (*outlet, error) {
	open, known := q.outlets.Load(name)
	if !known {
		open, _ = q.outlets.LoadOrStore(name, sync.OnceValues(func() (*outlet, error) {
			route, err := q.run.route(ctx, name)
			if err != nil {
				return nil, err
			}
			target, settings := route.Target, q.run.batch.Settings
			to := chat.Destination{
				Dialect: chat.DialectOf(target.Traits), Traits: target.Traits, Params: target.Params, OutputCap: settings.OutputCap(), Schemas: &q.schemas,
			}
			if strings.EqualFold(q.run.Config.Profiles[name].API, string(chat.Responses)) {
				to.Dialect = chat.Responses
			} else if route.Relay() {
				to.Dialect = chat.Verbatim
			}
			return &outlet{route, to}, nil
		}))
	}
	return open.(func() (*outlet, error))()
}

func (q *requests) step(ctx context.Context, t *Task) error {
	defer func(started time.Time) { t.asking += time.Since(started) }(time.Now())
	failure, err := q.answer(ctx, t)
	if failure == nil {
		return err
	}
	t.added = failure.Output()
	return &job.Fault{Code: failure.Cause, Message: failure.Message}
}

// answer gives the task its output, from a reply that is on record or else from one call.
func (q *requests) answer(ctx context.Context, t *Task) (*chat.Failure, error) {
	name, failure := chat.ModelOf(t.Item.Data)
	if failure != nil {
		return failure, nil
	}
	if t.Item.Position.Stumbled[everyStep] {
		name = cmp.Or(q.run.batch.Settings.Fallback(), name)
	}
	to, err := q.open(ctx, name)
	if err != nil {
		return chat.BadModel(err), nil
	}
	call, failure := chat.Prepare(t.Item.Data, to.Destination)
	if failure != nil {
		return failure, nil
	}
	var entry *ledger.Entry
	if at := slices.IndexFunc(t.history, (*ledger.Entry).HasReply); at >= 0 {
		entry = t.history[at]
	} else if entry, err = q.send(ctx, t, to, call); err != nil {
		return lineFailure(err)
	}
	turn, err := transcript.Decode[transcript.Turn](entry)
	if err != nil {
		return nil, err
	}
	response := &model.Response{Message: turn.Message, Stop: turn.Stop, Detail: turn.Detail, Raw: entry.Raw}
	if used := entry.Usage; entry.State == ledger.Answered {
		response.Usage = &model.Usage{InputTokens: used.Input, OutputTokens: used.Output, CacheReadTokens: used.CacheRead}
	}
	t.added, failure = call.Answer(response, entry.Started)
	return failure, nil
}

// send returns the settled entry of the line's call, which is staged with the reply.
func (q *requests) send(ctx context.Context, t *Task, to *outlet, call *chat.Call) (*ledger.Entry, error) {
	settings := q.run.batch.Settings
	// The line has chosen its cap, so an item's budget cannot lower it.
	budget, most := settings.ItemBudget, gate.Worst(to.Target.Rates, call.Input.Estimate, int64(call.Request.MaxOutputTokens))
	if budget.Tokens != nil && most.Tokens() > *budget.Tokens || budget.CostUSD != nil && most.Cost > int64(*budget.CostUSD) {
		return nil, agent.BudgetSpent(settings)
	}
	allowed := min(settings.Timeout(), agent.TimeLeft(settings, 0))
	entry, response, err := to.Call(ctx, t.journal, &gate.Call{Request: call.Request, Input: call.Input, Time: allowed})
	if errors.Is(err, gate.ErrOutOfTime) {
		return nil, &job.Fault{Code: job.Timeout, Message: fmt.Sprintf("%s gave no answer within %s", to.Name, allowed)}
	}
	if err != nil {
		return nil, err
	}
	response.Message.Role, response.Message.Native = model.Assistant, nil
	entry.Result = transcript.Encode(transcript.Turn{Message: response.Message, Stop: response.Stop, Detail: response.Detail})
	return entry, nil
}

// lineFailure tells the faults of one line from those that stop the run. A model
// or a parameter that a provider refuses is the line's own, as others may differ.
func lineFailure(err error) (*chat.Failure, error) {
	if halt, ok := errors.AsType[*gate.Halt](err); ok && halt.Code == job.PausedBadRequest {
		return chat.Failed(job.Fault{Code: job.InvalidRow, Message: halt.Message}), nil
	}
	if fault, own := errors.AsType[*job.Fault](err); own {
		return chat.Failed(*fault), nil
	}
	return nil, err
}
