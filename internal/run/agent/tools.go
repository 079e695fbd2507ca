package agent

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/model"
)

const maxParallelTools = 8

// runTools answers the next tool calls: one that writes, or else all up to the next that does, together.
func (c *conversation) runTools(ctx context.Context) error {
	if err := c.Journal.CommitSettlement(); err != nil {
		return err
	}
	if c.Stop.Err() != nil {
		return ledger.ErrStopped
	}
	calls := c.Pending
	writer := slices.IndexFunc(calls, func(call model.ToolCall) bool { return c.Tools != nil && c.Tools.Writes(call.Name) })
	if writer >= 0 {
		calls = calls[:max(writer, 1)]
	}
	if writer == 0 && c.BeforeWrite != nil {
		if err := c.BeforeWrite(); err != nil {
			return err
		}
	}

	started := time.Now()
	timed, cancel := context.WithTimeout(ctx, c.workingTime())
	defer cancel()
	entries := make([]*ledger.Entry, len(calls))
	var group errgroup.Group
	group.SetLimit(maxParallelTools)
	for i, call := range calls {
		group.Go(func() error {
			entries[i] = c.runTool(timed, call)
			return nil
		})
	}
	_ = group.Wait() // A tool's faults are in its result.
	if ctx.Err() != nil {
		return ledger.ErrStopped
	}

	took := time.Since(started)
	c.Journal.Item.Allowance.Time += took
	for _, e := range entries {
		e.Usage.Time = (took + time.Duration(len(entries)) - 1) / time.Duration(len(entries))
		c.Journal.Add(e)
		if err := c.Apply(e); err != nil {
			return err
		}
	}
	if writer == 0 {
		return c.Checkpoint()
	}
	return nil
}

func (c *conversation) runTool(ctx context.Context, call model.ToolCall) *ledger.Entry {
	e := &ledger.Entry{Kind: ledger.ToolEntry, State: ledger.Done, Started: time.Now()}
	var result tool.Result
	switch {
	case c.Tools == nil:
		result = tool.Result{Text: "There are no tools. Answer without them.", Refused: true}
	case ctx.Err() != nil:
		result = tool.Result{Text: "There was no time left to run this tool.", IsError: true}
	default:
		result = c.Tools.Run(ctx, c.Env, call)
	}
	if e.Result = []byte(result.Text); result.Refused {
		e.State = ledger.Refused
	} else if result.IsError {
		e.State = ledger.Failed
	}
	return e
}
