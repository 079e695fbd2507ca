package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/chat"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// requests is the one step of a batch whose rows are Chat Completions requests.
type requests struct {
	run     *Run
	schemas chat.Schemas
	// models holds, by a model's name, a function that opens it once.
	models sync.Map
}

// destination is an open model, and the terms in which it takes lines.
type destination struct {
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

func (q *requests) open(ctx context.Context, name string) (*destination, error) {
	open, known := q.models.Load(name)
	if !known {
		open, _ = q.models.LoadOrStore(name, sync.OnceValues(func() (*destination, error) {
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
			return &destination{route, to}, nil
		}))
	}
	return open.(func() (*destination, error))()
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
	if t.Item.Position.Tried[everyStep] {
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
	entry, turn, err := q.reply(ctx, t, to, call)
	if fault, own := errors.AsType[*job.Fault](err); own {
		return chat.Failed(*fault), nil
	}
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

// reply returns the line's last one, asking again for as long as a cap that the line did not choose cuts it off.
func (q *requests) reply(ctx context.Context, t *Task, to *destination, call *chat.Call) (entry *ledger.Entry, turn transcript.Turn, err error) {
	for _, e := range t.history {
		if e.HasReply() {
			entry = e
		}
	}
	for cutAt := int64(0); ; cutAt, entry = entry.Reserved.Output, nil {
		if entry == nil {
			if entry, err = q.send(ctx, t, to, call, cutAt); err != nil {
				return nil, turn, err
			}
		}
		turn, err = transcript.Decode[transcript.Turn](entry)
		if err != nil || call.Request.MaxOutputTokens > 0 || !transcript.FilledCap(entry, turn.Stop) || entry.Reserved.Output >= job.CapLimit(to.Target.Traits) {
			return entry, turn, err
		}
	}
}

// send returns the settled entry of the line's call, which is staged with the reply.
func (q *requests) send(ctx context.Context, t *Task, to *destination, call *chat.Call, cutAt int64) (*ledger.Entry, error) {
	settings := q.run.batch.Settings
	gated := &gate.Call{Request: call.Request, Input: call.Input, CutAt: cutAt, OwnParams: true, Probe: to.probe}
	// An item's budget cannot lower a cap that the line has chosen.
	needed := max(int64(call.Request.MaxOutputTokens), cutAt+1)
	if gated.MaxOutput = agent.OutputRoom(settings.ItemBudget, t.Item.Allowance, gated, to.Target.Rates, max(needed, job.CapLimit(to.Target.Traits))); gated.MaxOutput < needed {
		return nil, agent.BudgetSpent(settings)
	}
	allowed := min(settings.Timeout(), agent.TimeLeft(settings, 0))
	gated.Time = allowed
	entry, response, err := to.Call(ctx, t.journal, gated)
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

// probeLine has no parameter that a model could refuse.
const probeLine = `{"body":{"model":"any","messages":[{"role":"user","content":"Say hello."}]}}`

func (o *destination) probe() (*model.Request, forecast.Input) {
	call, _ := chat.Prepare([]byte(probeLine), o.Destination) // Every dialect takes it.
	return call.Request, call.Input
}
