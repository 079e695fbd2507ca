package tranche

import (
	"cmp"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// Config describes a batch of records of type R. Name, Pipeline and RecordID are
// required. The names of the steps, and the folder, repository and branches in
// which they work, are fixed once the batch exists; the rest may change between runs.
type Config[R any] struct {
	// Name is the batch's id in its store: up to 100 letters, digits, dots, hyphens and underscores.
	Name     string
	Pipeline *Pipeline[R]
	// RecordID gives the id of the task for a record that is being added.
	RecordID func(R) string
	// Project groups the batches whose costs a [Report] totals. It is fixed when the batch is created.
	Project string

	// StorePath is opened as by [OpenStore], and closed with the batch.
	StorePath string
	// Store, in place of StorePath, is one that the caller has opened and will close.
	Store *Store

	// Model answers the prompts that name no other. Models are those others, by name.
	Model  model.Model
	Models map[string]model.Model

	// Workspace is a folder that all tasks share. Repo, in its place, gives each task a git branch.
	Workspace *Workspace
	Repo      *Repo
	// Git, if set, returns the helper that a step gets in place of the usual one,
	// which it may embed to keep some of its methods.
	Git func(w Workspace, usual Git) Git
	// ApprovedTools may run although they need approval: "shell", and "write_file"
	// and "edit_file" in a Workspace.
	ApprovedTools []string
	// NoSandbox lets the shell tool run unconfined, which is the only way without bubblewrap.
	NoSandbox bool

	// Budget limits the batch over its life, and StoreBudget all batches in the
	// store together. Either stops the run when it is spent, and fails no task.
	Budget, StoreBudget Budget
	// TaskBudget limits each task, and fails one that has spent it.
	TaskBudget Budget

	// Concurrency is the most tasks that run at once. The default is 16, or 1 in
	// a Workspace. A Repo runs no more than it has worktrees.
	Concurrency int
	// MaxAttempts is how often a prompt is asked before its step fails. The default is 3.
	MaxAttempts int
	// MaxTurns limits the model calls of one attempt. The default is 50.
	MaxTurns int
	// Timeout limits the working time of one attempt. The default is 10 minutes.
	Timeout time.Duration
	// MaxOutputTokens caps each reply. By default the cap adapts to the replies that have come.
	MaxOutputTokens int
	// MaxRewinds is how often each step may send a task back before the task fails. The default is 10.
	MaxRewinds int

	// Logger hears of finished tasks, panics, waits and warnings. The default is silent.
	Logger *slog.Logger
}

const defaultMaxRewinds = 10

// Budget limits spending. A field that is zero sets no limit.
type Budget struct {
	// USD needs the price of every model: see [WithPrice].
	USD    float64
	Tokens int64
	Calls  int64
	// Time is working time, summed over tasks.
	Time time.Duration
}

func (b Budget) limits(field string) (job.Budget, error) {
	limits := job.Budget{Tokens: unlessZero(b.Tokens), ModelCalls: unlessZero(b.Calls), ActiveSeconds: unlessZero(b.Time.Seconds())}
	cost, err := dollars(b.USD)
	if b.USD != 0 {
		limits.CostUSD = &cost
	}
	if err = cmp.Or(err, limits.Validate()); err != nil {
		return limits, invalid("Config.%s: %w", field, err)
	}
	return limits, nil
}

func dollars(amount float64) (price.USD, error) {
	return price.Parse(strconv.FormatFloat(amount, 'g', -1, 64))
}

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func invalid(format string, args ...any) error {
	return problem.New(problem.InvalidJob, format, args...)
}

// settings checks all that needs no store, and returns how the batch is to run.
func (c *Config[R]) settings() (job.Settings, error) {
	s := job.Settings{
		Concurrency: unlessZero(c.Concurrency), MaxTurns: unlessZero(c.MaxTurns),
		TimeoutSeconds: unlessZero(c.Timeout.Seconds()), MaxOutputTokens: unlessZero(c.MaxOutputTokens),
	}
	switch {
	case c.Name == "":
		return s, invalid("Config.Name is missing; name the batch, so that the next run finds it")
	case c.RecordID == nil:
		return s, invalid("Config.RecordID is missing; give a function that returns a record's id")
	case c.Pipeline == nil || len(c.Pipeline.steps) == 0:
		return s, invalid("Config.Pipeline has no steps; add one with Step or Agent")
	case c.Store != nil && c.StorePath != "":
		return s, invalid("Config has both a Store and a StorePath; keep one of them")
	case c.Workspace != nil && c.Repo != nil:
		return s, invalid("Config has both a Workspace and a Repo; keep one of them")
	case c.MaxAttempts < 0 || c.MaxRewinds < 0:
		return s, invalid("Config.MaxAttempts and Config.MaxRewinds cannot be negative; leave one out for its default")
	case c.MaxAttempts > 0:
		s.MaxRetries = new(c.MaxAttempts - 1)
	}
	var global, item error
	s.GlobalBudget, global = c.Budget.limits("Budget")
	s.ItemBudget, item = c.TaskBudget.limits("TaskBudget")
	if err := cmp.Or(global, item); err != nil {
		return s, err
	}
	whole := job.Job{BatchID: c.Name, Settings: s, Definition: job.Definition{Workspace: c.Workspace.definition(), Repo: c.Repo.definition()}}
	if err := whole.Validate(); err != nil {
		return s, fmt.Errorf("in the Config, %w", err)
	}
	return s, nil
}
