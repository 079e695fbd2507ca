package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/run/gate/gatetest"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

const valid = `{"n":1}`

var (
	good, prose, wrong = modeltest.Text(valid), modeltest.Text("It is one."), modeltest.Text(`{"n":"one"}`)
	looks              = modeltest.Call("look", struct{}{})
)

func stopped(stop model.Stop) *model.Response {
	response := modeltest.Text(`{"n"`)
	response.Stop = stop
	return response
}

// desk is an agent, and one item for it to answer.
type desk struct {
	*agent.Agent
	t     *testing.T
	batch *gatetest.Batch
	item  *ledger.Item
	// looked counts the runs of the one tool, each of which takes ten seconds.
	looked atomic.Int64
}

func newDesk(t *testing.T, m model.Model, settings job.Settings) *desk {
	d := &desk{t: t, batch: gatetest.Start(t, 1, settings)}
	shape, err := schema.Expand("n: int")
	ok(t, err)
	prompt, err := pipeline.NewPrompt(job.Ask{PromptTemplate: "A probe.", OutputSchema: shape}, nil, false)
	ok(t, err)
	d.Agent = &agent.Agent{Prompt: prompt, Settings: settings, Route: d.batch.Route(m, model.Traits{Name: "first"}), Stop: t.Context()}
	return d
}

func (d *desk) withTool() *desk {
	var err error
	d.Tools, err = tool.NewBox(&config.Config{}).Set(d.t.Context(), tool.Scope{}, tool.Func{
		Tool: model.Tool{Name: "look", Parameters: json.RawMessage(`{"type":"object"}`)},
		Run: func(ctx context.Context, _ *tool.Env, _ json.RawMessage) (string, error) {
			d.looked.Add(1)
			select {
			case <-time.After(10 * time.Second):
			case <-ctx.Done():
			}
			return "one thing", ctx.Err()
		},
	})
	ok(d.t, err)
	return d
}

// answer goes on from what is stored, and returns the answer, a fault's code or "halted".
func (d *desk) answer() string {
	j, history := d.batch.Journal(1)
	answer, err := d.Answer(d.t.Context(), agent.Task{Journal: j, Question: pipeline.Question{Text: "Count."}, History: history, Env: &tool.Env{}, Checkpoint: j.Commit})
	ok(d.t, j.Commit())
	d.item = j.Item
	if _, halts := errors.AsType[*gate.Halt](err); halts {
		return "halted"
	}
	if fault, fails := errors.AsType[*job.Fault](err); fails {
		return fault.Code
	}
	ok(d.t, err)
	return string(answer.Value)
}

func (d *desk) expect(result string, attempts, calls int64) {
	d.t.Helper()
	if got := d.answer(); got != result || d.item.Attempts != attempts || d.item.Usage.Calls != calls {
		d.t.Errorf("got %s after %d attempts and %d calls; want %s after %d and %d", got, d.item.Attempts, d.item.Usage.Calls, result, attempts, calls)
	}
}

func ok(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func lastWords(request *model.Request) string { return request.Messages[len(request.Messages)-1].Text }

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		replies  []*model.Response
		settings job.Settings
		result   string
		attempts int64
	}{
		"valid at once":     {[]*model.Response{good}, job.Settings{}, valid, 1},
		"valid at last":     {[]*model.Response{prose, wrong, good}, job.Settings{}, valid, 3},
		"never valid":       {[]*model.Response{prose, prose, wrong}, job.Settings{}, job.SchemaMismatch, 3},
		"no retries":        {[]*model.Response{prose}, job.Settings{MaxRetries: new(0)}, job.InvalidJSON, 1},
		"refused once":      {[]*model.Response{stopped(model.Refused), good}, job.Settings{}, valid, 2},
		"cut off":           {[]*model.Response{stopped(model.Truncated)}, job.Settings{}, job.Truncated, 1},
		"filtered":          {[]*model.Response{stopped(model.Filtered)}, job.Settings{}, job.ContentFiltered, 1},
		"paused by itself":  {[]*model.Response{stopped(model.Paused), good}, job.Settings{}, valid, 1},
		"a tool it has not": {[]*model.Response{looks, good}, job.Settings{}, valid, 1},
	} {
		bubble(t, name, func(t *testing.T) {
			d := newDesk(t, modeltest.Script(c.replies...), c.settings)
			// Asked again, it gives the same from the ledger alone.
			for range 2 {
				d.expect(c.result, c.attempts, int64(len(c.replies)))
			}
		})
	}
}

func TestRetryShowsTheModelItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := modeltest.Script(wrong, good)
		newDesk(t, m, job.Settings{}).expect(valid, 2, 2)
		retry := m.Requests()[1]
		if len(retry.Messages) != 3 || retry.Messages[1].Text != wrong.Message.Text || !strings.Contains(lastWords(retry), "integer") {
			t.Errorf("the retry sent %+v", retry.Messages)
		}
	})
}

func TestResumeSendsWhatAnUnbrokenConversationWould(t *testing.T) {
	replies := []*model.Response{looks, prose, looks, wrong, good}
	synctest.Test(t, func(t *testing.T) {
		unbroken := modeltest.Script(replies...)
		newDesk(t, unbroken, job.Settings{}).withTool().expect(valid, 3, 5)

		d := newDesk(t, nil, job.Settings{}).withTool()
		for i, reply := range replies {
			// The script's end halts the conversation after each reply.
			m := modeltest.Script(reply)
			d.Route = d.batch.Route(m, model.Traits{Name: "first"})
			d.answer()
			got, _ := json.Marshal(m.Requests()[0])
			if want, _ := json.Marshal(unbroken.Requests()[i]); string(got) != string(want) {
				t.Errorf("call %d was\n%s\nand not\n%s", i+1, got, want)
			}
		}
		if d.expect(valid, 3, 5); d.looked.Load() != 2 {
			t.Errorf("the tool ran %d times", d.looked.Load())
		}
	})
}

func TestFallbackMakesAttemptsAfterTheFirst(t *testing.T) {
	failing := func(class model.Fault) model.Model {
		return modeltest.New(func(context.Context, *model.Request) (*model.Response, error) { return nil, &model.Error{Fault: class} })
	}
	for name, c := range map[string]struct {
		first, second   model.Model
		result, by      string
		attempts, calls int64
	}{
		"not needed":         {modeltest.Script(good), nil, valid, "first", 1, 1},
		"after a mismatch":   {modeltest.Script(wrong), modeltest.Script(prose, good), valid, "second", 3, 3},
		"a larger context":   {failing(model.TooLarge), modeltest.Script(good), valid, "second", 2, 1},
		"too large for both": {failing(model.TooLarge), failing(model.TooLarge), job.TooLarge, "second", 2, 0},
		"not for a bad key":  {failing(model.Unauthorized), modeltest.Script(good), "halted", "first", 0, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			d := newDesk(t, c.first, job.Settings{})
			d.Fallback = d.batch.Route(c.second, model.Traits{Name: "second"})
			if d.expect(c.result, c.attempts, c.calls); d.item.Model != c.by {
				t.Errorf("the last call went to %s", d.item.Model)
			}
		})
	}
}

func TestTurnLimit(t *testing.T) {
	settings := job.Settings{MaxTurns: new(3), MaxRetries: new(1)}
	bubble(t, "never answers", func(t *testing.T) {
		newDesk(t, modeltest.Script(slices.Repeat([]*model.Response{looks}, 7)...), settings).withTool().expect(job.TurnLimit, 2, 6)
	})
	bubble(t, "answers on its last turn", func(t *testing.T) {
		newDesk(t, modeltest.Script(looks, looks, good), settings).withTool().expect(valid, 1, 3)
	})
	bubble(t, "answers when told", func(t *testing.T) {
		m := modeltest.Script(looks, looks, looks, good)
		newDesk(t, m, settings).withTool().expect(valid, 2, 4)
		if told := lastWords(m.Requests()[3]); !strings.Contains(told, "all your turns") {
			t.Errorf("it was told %q", told)
		}
	})
}

func TestSchemaComesOnAClosingTurnWhereItBlocksTools(t *testing.T) {
	for name, c := range map[string]struct {
		replies  []*model.Response
		turns    int
		attempts int64
		// closing has an x for each call that has the schema and may call no tool.
		closing string
	}{
		"after prose":             {[]*model.Response{looks, prose, good}, 50, 1, "..x"},
		"not after a valid reply": {[]*model.Response{looks, good}, 50, 1, ".."},
		"again after a mismatch":  {[]*model.Response{prose, wrong, good}, 50, 2, ".xx"},
		"as a turn like others":   {[]*model.Response{looks, prose, good}, 2, 2, "..x"},
	} {
		bubble(t, name, func(t *testing.T) {
			m := modeltest.Script(c.replies...)
			d := newDesk(t, m, job.Settings{MaxTurns: &c.turns}).withTool()
			d.Route.Target.Traits.SchemaBlocksTools = true
			d.expect(valid, c.attempts, int64(len(c.replies)))
			for i, request := range m.Requests() {
				if want := c.closing[i] == 'x'; (request.Schema != nil) != want || request.NoToolCalls != want || len(request.Tools) != 1 {
					t.Errorf("call %d was %+v", i+1, request)
				}
			}
		})
	}
}

func TestItemBudgets(t *testing.T) {
	costly := modeltest.Text("no")
	costly.Usage = &model.Usage{InputTokens: 100, OutputTokens: 380}
	for name, c := range map[string]struct {
		budget job.Budget
		// The input is estimated at 40 to 120 tokens, which is all that blurs the caps.
		maxCaps []int
	}{
		"calls":       {job.Budget{ModelCalls: new(int64(2))}, []int{job.GenerousCap, job.GenerousCap}},
		"tokens":      {job.Budget{Tokens: new(int64(1000))}, []int{1000, 520}},
		"money":       {job.Budget{CostUSD: new(4 * price.Dollar / 1000)}, []int{800, 400}},
		"none at all": {job.Budget{Tokens: new(int64(20))}, nil},
	} {
		bubble(t, name, func(t *testing.T) {
			m := modeltest.Script(costly, costly, good)
			calls := int64(len(c.maxCaps))
			newDesk(t, m, job.Settings{ItemBudget: c.budget}).expect(job.ItemBudget, calls+1, calls)
			for i, request := range m.Requests() {
				if got, most := request.MaxOutputTokens, c.maxCaps[i]; got > most || got < most-120 {
					t.Errorf("call %d had a cap of %d, not just under %d", i+1, got, most)
				}
			}
		})
	}
}

func TestWorkingTime(t *testing.T) {
	hangs := func(times int64) model.Model {
		var calls atomic.Int64
		return modeltest.New(func(ctx context.Context, request *model.Request) (*model.Response, error) {
			if lastWords(request) == "A probe." || calls.Add(1) > times {
				return good, nil
			}
			<-ctx.Done()
			return nil, ctx.Err()
		})
	}
	minute := job.Settings{TimeoutSeconds: new(60.0)}
	// After each timeout, a probe shows that the provider is answering.
	for name, c := range map[string]struct {
		model           model.Model
		settings        job.Settings
		result          string
		attempts, calls int64
		seconds, lost   int64
	}{
		"one slow call":     {hangs(1), minute, valid, 2, 2, 60, 1},
		"only slow calls":   {hangs(3), minute, job.Timeout, 3, 3, 180, 3},
		"the item's budget": {hangs(3), job.Settings{ItemBudget: job.Budget{ActiveSeconds: new(90.0)}}.Over(minute), job.ItemBudget, 2, 2, 90, 2},
		"slow tools":        {modeltest.Script(looks, looks, looks), job.Settings{TimeoutSeconds: new(25.0), MaxRetries: new(0)}, job.Timeout, 1, 3, 25, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			d := newDesk(t, c.model, c.settings).withTool()
			d.expect(c.result, c.attempts, c.calls)
			if books := d.batch.Stored().Books; books.Used.Time != time.Duration(c.seconds)*time.Second || books.Unconfirmed.Calls != c.lost {
				t.Errorf("the books are %+v", books)
			}
		})
	}
}
