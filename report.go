package tranche

import (
	"context"
	"fmt"
	"strings"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/text"
)

// Usage is what model calls have taken, as their providers reported it.
type Usage struct {
	// InputTokens includes those read from and written to a cache.
	InputTokens, OutputTokens int64
	Calls                     int64
	// USD is the cost of all calls but the UnpricedCalls, whose model has no known price.
	USD           float64
	UnpricedCalls int64
}

func usageOf(t ledger.Tally) Usage {
	return Usage{InputTokens: t.Input, OutputTokens: t.Output, Calls: t.Calls, USD: price.USD(t.Cost).Dollars(), UnpricedCalls: t.Unpriced}
}

func (u Usage) cost() string {
	amount, _ := dollars(u.USD) // It was counted in billionths of a dollar.
	switch {
	case u.UnpricedCalls == 0:
		return amount.String()
	case amount == 0:
		return "unknown, for " + text.Count(u.InputTokens+u.OutputTokens, "token")
	}
	return amount.String() + ", and " + text.Count(u.UnpricedCalls, "call") + " with no known price"
}

// Report sums up a batch. Printed, it is a few lines for people.
type Report struct {
	// Pending includes the tasks that are running.
	Succeeded, Pending, Failed, Cancelled, Skipped int64
	// Run is what the batch has used since it was opened, and Batch over its life.
	Run, Batch Usage
	// Project is what the store's batches with this batch's [Config.Project] have
	// used. With no project's name, it is all that the store has ever seen.
	Project Usage
	// Unconfirmed is the worst case of the batch's calls that were interrupted
	// or gave no usage. It is part of no other figure, and counts against budgets.
	Unconfirmed Usage
	// Failures are the first five failed tasks.
	Failures []Failure
}

// Failure is a failed task in a [Report].
type Failure struct {
	TaskID string
	// Err is an [*Error].
	Err error
}

const reportedFailures = 5

// Report counts the batch's tasks and what they have cost.
func (b *Batch[R]) Report(ctx context.Context) (Report, error) {
	now, err := b.store.Reload(ctx, b.opened)
	if err != nil {
		return Report{}, err
	}
	project, err := b.results.ProjectBooks(ctx, now.Title)
	if err != nil {
		return Report{}, err
	}
	counts, used, before := now.Counts, now.Books.Used, b.opened.Books.Used
	r := Report{
		Succeeded: counts.Succeeded, Pending: counts.Unfinished(), Failed: counts.Failed, Cancelled: counts.Cancelled, Skipped: counts.Skipped,
		Batch: usageOf(used), Project: usageOf(project.Used), Unconfirmed: usageOf(now.Books.Unconfirmed),
		Run: usageOf(ledger.Tally{
			Input: used.Input - before.Input, Output: used.Output - before.Output, Calls: used.Calls - before.Calls,
			Cost: used.Cost - before.Cost, Unpriced: used.Unpriced - before.Unpriced,
		}),
	}
	err = b.results.VisitFailed(ctx, now, reportedFailures, func(item *ledger.Item) {
		r.Failures = append(r.Failures, Failure{TaskID: idOf(item), Err: errorOf(item.Fault)})
	})
	return r, err
}

func (r Report) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Tasks: %s succeeded, %s pending, %s failed", text.Number(r.Succeeded), text.Number(r.Pending), text.Number(r.Failed))
	if r.Skipped > 0 {
		fmt.Fprintf(&out, ", %s skipped", text.Number(r.Skipped))
	}
	if r.Cancelled > 0 {
		fmt.Fprintf(&out, ", %s cancelled", text.Number(r.Cancelled))
	}
	fmt.Fprintf(&out, "\nCost of this run: %s\nCost of the project: %s", r.Run.cost(), r.Project.cost())
	if r.Unconfirmed.Calls > 0 {
		fmt.Fprintf(&out, "\nMost that %s may have cost: %s", text.Count(r.Unconfirmed.Calls, "unconfirmed call"), r.Unconfirmed.cost())
	}
	for _, failure := range r.Failures {
		fmt.Fprintf(&out, "\nFailed: %s: %s", text.Line(failure.TaskID, 100), text.Line(fmt.Sprint(failure.Err), 300))
	}
	return out.String()
}
