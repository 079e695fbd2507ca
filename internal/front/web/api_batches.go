package web

import (
	"context"
	"io"
	"slices"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func (s *Server) checkJob(c *call) (*preflight.Preflight, error) {
	isFresh := c.in.flag("fresh")
	if c.in.err != nil {
		return nil, c.in.err
	}
	data, err := io.ReadAll(c.Body)
	if err != nil {
		return nil, problem.Default(problem.Usage, err)
	}
	j, err := s.parseJob(data)
	if err != nil {
		return nil, err
	}
	p, err := s.preflight(c.Context(), preflight.Request{Job: j, Fresh: isFresh, Corrections: c.in.word("corrections")})
	if err != nil {
		return nil, err
	}
	if err := s.svc.Preflight.CheckKeys(c.Context(), p); err != nil {
		p.Warnings = append(p.Warnings, problem.MessageOf(err))
	}
	return p, nil
}

func (s *Server) createBatch(c *call) (any, error) {
	p, err := s.checkJob(c)
	if err != nil {
		return nil, err
	}
	b, err := s.svc.Preflight.Create(c.Context(), p)
	if err == nil && p.Existing == nil {
		c.created("/batches/" + b.ID)
	}
	return b, err
}

func (s *Server) listBatches(c *call) (any, error) {
	limit, cursor := c.paging()
	if c.in.err != nil {
		return nil, c.in.err
	}
	all, err := s.svc.Batches.List(c.Context())
	if err != nil {
		return nil, err
	}
	page, next := olderThan(all, batchOrder, cursor, limit)
	c.linkNext(next)
	return page, nil
}

// batchOrder is in microseconds, which a JavaScript number still holds exactly.
func batchOrder(b *job.Batch) int64 { return b.CreatedAt.UnixMicro() }

func (s *Server) deleteBatch(c *call) (any, error) {
	keep := c.in.flag("keep_dataset")
	if c.in.err != nil {
		return nil, c.in.err
	}
	return s.svc.Upkeep.DeleteBatch(c.Context(), c.PathValue("id"), keep)
}

func (s *Server) getDefinition(c *call) (any, error) {
	j, err := s.jobOfBatch(c.Context(), c.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return asWritten(j), nil
}

func (s *Server) watchBatch(c *call) (any, error) {
	id := c.PathValue("id")
	if _, err := s.svc.Batches.Get(c.Context(), id); err != nil {
		return nil, err
	}
	s.feeds.stream(c.w, c.Request, func(ctx context.Context) (any, error) { return s.svc.Batches.Get(ctx, id) })
	return nil, nil
}

var commandActions = []struct {
	name    job.Action
	summary string
}{
	{job.Start, "Start a batch that is ready, or with pilot only that many sampled rows"},
	{job.Pause, "Pause a batch, and let its calls in flight finish"},
	{job.Resume, "Go on with a paused batch, or with pilot only that many sampled rows"},
	{job.Cancel, "Cancel a batch, and keep its finished items"},
	{job.Retry, "Make failed and cancelled items pending, or only those of item_keys or error_code, and leave the batch paused"},
	{job.Rewind, "Return all items, or those of item_keys, to before a step, and leave the batch paused"},
}

// command is the body of a lifecycle operation. Run settings last until they are changed again.
type command struct {
	ExpectedRevision *int64   `json:"expected_revision,omitempty"`
	Reason           string   `json:"reason,omitempty"`
	Pilot            int      `json:"pilot,omitempty"`
	PilotGold        string   `json:"pilot_gold,omitempty"`
	PilotBy          string   `json:"pilot_by,omitempty"`
	ItemKeys         []string `json:"item_keys,omitempty"`
	ErrorCode        string   `json:"error_code,omitempty"`
	Step             string   `json:"step,omitempty"`
	job.Settings
}

// change refuses a field that its action would ignore, since the caller meant something by it.
func (c command) change(action job.Action) (lifecycle.Change, error) {
	for _, field := range []struct {
		name    string
		given   bool
		takenBy []job.Action
	}{
		{"pilot", c.Pilot != 0 || c.PilotGold+c.PilotBy != "", []job.Action{job.Start, job.Resume, job.Retry}},
		{"item_keys", c.ItemKeys != nil, []job.Action{job.Retry, job.Rewind}},
		{"error_code", c.ErrorCode != "", []job.Action{job.Retry}},
		{"step", c.Step != "", []job.Action{job.Rewind}},
		{"run settings", c.Settings != job.Settings{}, []job.Action{job.Start, job.Resume, job.Retry}},
	} {
		if field.given && !slices.Contains(field.takenBy, action) {
			return lifecycle.Change{}, problem.New(problem.Usage, "%s takes no %s", action, field.name)
		}
	}
	if c.Pilot < 0 {
		return lifecycle.Change{}, problem.New(problem.Usage, "pilot is a number of rows, from 1 upwards")
	}
	return lifecycle.Change{
		Action: action, ExpectedRevision: c.ExpectedRevision, Reason: c.Reason, Settings: c.Settings,
		ItemKeys: c.ItemKeys, ErrorCode: c.ErrorCode, Step: c.Step, Pilot: c.Pilot, Draw: lifecycle.Draw{Gold: c.PilotGold, By: c.PilotBy},
	}, nil
}

func (s *Server) apply(ctx context.Context, id string, action job.Action, c command) (*job.Batch, error) {
	change, err := c.change(action)
	if err != nil {
		return nil, err
	}
	return s.svc.Lifecycle.Apply(ctx, id, change)
}

func (s *Server) applyCommand(c *call, action job.Action) (any, error) {
	var body command
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return s.apply(c.Context(), c.PathValue("id"), action, body)
}

func (s *Server) scoreBatch(c *call) (any, error) {
	limit, _ := c.paging()
	if c.in.err != nil {
		return nil, c.in.err
	}
	return s.svc.Results.Score(c.Context(), c.PathValue("id"), c.in.Get("field"), c.in.Get("gold"), limit)
}
