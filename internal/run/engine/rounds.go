package engine

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tranche/tranche/internal/agree"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/embedding"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// rounds takes a batch with agree from each round to the next. A round's rows run as any others do.
type rounds struct {
	*Run
	prompt    *pipeline.Prompt
	labelling *pipeline.Labelling
	// own is the agent of the job's model. first and embedder are nil unless the job names them.
	own, first *agent.Agent
	embedder   *gate.Route
	// errand is the phase of the round whose rows are being fed, if they are on an errand.
	errand     atomic.Pointer[job.Phase]
	conducting sync.Mutex
	// prompts holds a hash of each row's, once dedupe has needed them.
	prompts []uint64
}

// roundState is what the ledger keeps between rounds.
type roundState struct {
	agree.State
	// Embedded and Swept say that those rounds have been set.
	Embedded, Swept bool
}

func (r *Run) prepareRounds(ctx context.Context, find agent.Finder) (err error) {
	plan := r.pipeline.Plan
	r.gated.AlwaysLive = plan.Helper()
	c := &rounds{Run: r, prompt: r.pipeline.Steps[0].Prompt, labelling: r.pipeline.Labelling}
	if c.own, err = r.stepAgent(ctx, 0, c.prompt, find); err != nil {
		return err
	}
	if plan.First != "" {
		if c.first, err = r.stepAgent(ctx, 0, c.labelling.First, find); err != nil {
			return err
		}
	}
	if plan.Embed != "" {
		if c.embedder, err = r.route(ctx, plan.Embed); err != nil {
			return err
		}
		_, err = c.embedder.TextsPerCall()
	}
	r.rounds = c
	return err
}

// filter chooses those of a lease's rows that may run. No round ends while a lease is open.
func (r *Run) filter(lease ledger.Lease) (ledger.Filter, error) {
	f := ledger.Filter{After: lease.First - 1, Through: lease.Last, Pilot: r.batch.Pilot != nil}
	if r.rounds == nil || f.Pilot {
		return f, nil
	}
	now, err := r.Store.Reload(r.aborted, r.batch)
	if err != nil {
		return f, err
	}
	if now.Revision != r.batch.Revision {
		return f, ledger.ErrStopped
	}
	var errand *job.Phase
	if f.Round = now.InRound(); now.OnErrand() {
		errand = &now.Rounds.Phase
	}
	r.rounds.errand.Store(errand)
	return f, nil
}

// Conduct starts to work out the next round, if the batch as it stands awaits one.
func (r *Run) Conduct(now *ledger.Batch) {
	if !now.AwaitsRound() || now.Revision != r.batch.Revision || r.stopped.Err() != nil || !r.rounds.conducting.TryLock() {
		return
	}
	go func() {
		defer r.rounds.conducting.Unlock()
		r.conduct()
	}()
}

func (r *Run) conduct() {
	// The caller's copy may be from before the last round was set.
	now, err := r.Store.Reload(r.stopped, r.batch)
	if err == nil && now.AwaitsRound() && now.Revision == r.batch.Revision {
		err = r.rounds.advance(r.stopped, now)
	}
	if r.stopped.Err() == nil {
		r.meet(err)
	}
}

func (c *rounds) goal() agree.Goal {
	plan, settings := c.pipeline.Plan, c.batch.Settings
	return agree.Goal{
		Target: float64(*plan.Agree), Risk: float64(plan.AcceptedRisk()), First: c.first != nil, FewRounds: settings.UsesBatchAPI(), Dedupe: settings.Dedupes(),
		Valid: c.labelling.Accepts,
	}
}

// advance sets the next round.
func (c *rounds) advance(ctx context.Context, b *ledger.Batch) error {
	state, err := c.loadState(ctx, b)
	if err != nil {
		return err
	}
	t, next, frozen := &roundTable{rounds: c, batch: b}, ledger.Round{Agreement: b.Rounds.Agreement}, state.Ranking != nil
	if !state.Swept || b.Counts.Cancelled > 0 {
		err = c.prelude(ctx, t, state, &next)
	}
	if err == nil && next.Rows == nil && !next.Free {
		var step *agree.Step
		if step, err = agree.Next(ctx, t, c.goal(), &state.State); err != nil {
			return err
		}
		if step.Estimate > 0 && (step.Action != agree.Release || !b.Rounds.Certified) {
			next.Agreement.Curve = append(slices.Clone(next.Agreement.Curve), job.AgreementPoint{PaidRows: b.Counts.Succeeded, Estimated: step.Estimate})
		}
		if step.Action == agree.Release {
			return c.release(ctx, t, state.Ranking, step, next)
		}
		describeStep(step, state, &next)
		if c.goal().Dedupe && step.Action != agree.AskFirst {
			next.Rows, err = t.withTwins(ctx, next.Rows)
		}
	}
	if err == nil && !frozen {
		var data bytes.Buffer
		err = gob.NewEncoder(&data).Encode(state)
		next.State = data.Bytes()
	}
	if err == nil {
		_, err = c.Store.SetRound(ctx, b, next)
	}
	return err
}

func (c *rounds) loadState(ctx context.Context, b *ledger.Batch) (*roundState, error) {
	data, err := c.Store.RoundState(ctx, b)
	if data == nil {
		return &roundState{State: agree.State{Seed: rand.Uint64()}}, err
	}
	state := &roundState{}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(state); err != nil {
		return nil, problem.New(problem.Store, "the rounds of batch %s are damaged (%w); run its job again with a new `--batch-id`, which reuses its answers", b.ID, err)
	}
	return state, nil
}

func describeStep(step *agree.Step, state *roundState, next *ledger.Round) {
	a := &next.Agreement
	next.Rows = step.Rows
	switch step.Action {
	case agree.Learn:
		a.Phase = job.Learning
	case agree.AskFirst:
		a.Phase = job.AskingFirst
	case agree.Audit:
		a.Phase, a.Audited, a.RiskSpent = job.Auditing, int64(len(state.Ranking.Drawn)), a.Risk
	case agree.AskRest:
		a.Phase = job.Finishing
	case agree.AskAll:
		if next.Free = true; !a.Certified {
			a.Phase, a.Reason = job.Plain, step.Reason
		}
	}
}

// prelude sets the rounds that come before any choice: one for embeddings, and one for the rows that need no call.
func (c *rounds) prelude(ctx context.Context, t *roundTable, state *roundState, next *ledger.Round) error {
	survey, err := t.Survey(ctx)
	if err != nil {
		return err
	}
	if next.Agreement.Phase = job.Learning; t.batch.Counts.Cancelled > 0 {
		// Only some rows were retried. The rounds go on if the others are.
		next.Rows = survey.Open
		return nil
	}
	if !c.goal().Fits(len(survey.Open) + len(survey.Answered)) {
		return nil
	}
	free, err := t.freeRows(ctx, survey.Open)
	if err != nil {
		return err
	}
	if c.embedder != nil && !state.Embedded && len(survey.Open)-len(free) >= agree.MinOpen {
		// The first open row of each stretch fetches the embeddings of all its rows.
		state.Embedded, next.Agreement.Phase = true, job.Embedding
		next.Rows = slices.CompactFunc(survey.Open, func(a, b int32) bool { return (a-1)/embedding.MaxTexts == (b-1)/embedding.MaxTexts })
		return nil
	}
	state.Swept, next.Rows = true, free
	return nil
}

// guessesAtOnce keeps the transactions of a release short.
const guessesAtOnce = 5000

// release records the certificate, and only then the guesses that it covers.
func (c *rounds) release(ctx context.Context, t *roundTable, ranking *agree.Ranking, step *agree.Step, next ledger.Round) (err error) {
	if a := &next.Agreement; !a.Certified {
		a.Certified, next.Findings = true, c.findings(step.Findings)
		if a.SavedUSD, err = t.saving(ctx, ranking, step.Rows); err != nil {
			return err
		}
	}
	next.Agreement.Phase = job.Certified
	b, err := c.Store.SetRound(ctx, t.batch, next)
	ranks := make([]int32, t.batch.Counts.Total+1)
	for rank, row := range ranking.Rows {
		ranks[row] = int32(rank)
	}
	answers := make([][]byte, len(ranking.Answers))
	for i, labels := range ranking.Answers {
		answers[i] = c.labelling.Answer(labels)
	}
	for rows := range slices.Chunk(step.Rows, guessesAtOnce) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			break
		}
		b, err = c.Store.Guess(ctx, b, rows, func(item *ledger.Item) {
			rank := ranks[item.Number]
			item.Output, item.Confidence = answers[ranking.Guesses[rank]], c.labelling.Confidence(float64(ranking.Confidences[rank]))
			if errand := item.Position.Errand; errand != nil && errand.Output != "" {
				item.Output, item.Confidence = []byte(errand.Output), errand.Confidence
			}
		})
	}
	return err
}

func (c *rounds) findings(found *agree.Findings) *job.AuditFindings {
	f := &job.AuditFindings{Rows: int64(found.Draws), Agreed: int64(found.Agreed)}
	for _, l := range found.Labels {
		field, label := c.labelling.Name(l.Field, l.Label)
		f.Labels = append(f.Labels, job.AuditLabel{
			Field: field, Label: label, Audited: int64(l.Given), Agreed: int64(l.Found), CheapRows: int64(l.Guessed), Vanishing: l.IsVanishing(),
		})
	}
	return f
}
