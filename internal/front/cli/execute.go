package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const firstResults = 10

// execution runs one batch in the foreground, and says how it ended.
type execution struct {
	*app
	id string
	// pilot is the number of rows of a pilot, or 0. Advice keeps to it, except that for running the rest.
	pilot   int
	draw    lifecycle.Draw
	allowed allowedFailures
	// again, if set, writes the user's own line with changes. Otherwise advice names lifecycle commands.
	again func(without []string, more ...string) terminal.Span
	// deliver, if set, writes the results, and says whether they went anywhere.
	deliver func(context.Context, *job.Batch) (bool, error)
}

func (e *execution) run(ctx context.Context, before *job.Batch) error {
	if calls := before.Settings.Concurrency; calls != nil {
		callsInFlight.Store(uint64(*calls))
	}
	catchBrokenPipe()
	calm, started := context.WithoutCancel(ctx), time.Now()
	e.onSignal.Store(new(func() {
		e.say.Line("Stopping: calls in flight are finishing. Interrupt again to end at once.")
		if err := e.svc.Lifecycle.Interrupt(calm, e.id, "interrupted by a signal"); err != nil {
			e.warn(err.Error())
		}
	}))
	describePilot(e.say, before)
	progress := e.showProgress(calm, before)
	err := e.host().Execute(ctx, e.id, progress)
	progress.stop()
	e.onSignal.Store(nil)
	if err != nil || ctx.Err() != nil {
		reason := "interrupted by a signal"
		if err != nil {
			reason = "its host could not go on: " + err.Error()
		}
		// A store that has failed is not asked for more.
		if problem.CodeOf(err) != problem.Store {
			err = errors.Join(err, e.svc.Lifecycle.Interrupt(calm, e.id, reason))
		}
	}
	if err != nil {
		return err
	}
	b, err := e.svc.Batches.Get(calm, e.id)
	if err != nil {
		return err
	}

	status := e.statusOf(b, ctx.Err() != nil)
	if status != 0 && e.events == nil {
		e.say.Silence(false)
	}
	switch {
	case b.Counts.Total == 0:
		e.say.Line("The data has no rows, so there was nothing to do.")
	case before.State == job.Completed:
		e.say.Line("Batch %s was completed at %s, so nothing was sent. To run it anew, add --fresh, with a new --batch-id if it has one.", terminal.Strong.Of(b.ID), when(e.say, b.UpdatedAt))
	default:
		e.say.Line("")
		e.say.Line("Batch %s is %s, after %s.", terminal.Strong.Of(b.ID), toneOf(b.State), text.Duration(time.Since(started).Seconds()))
	}
	if err := e.conclude(calm, b); err != nil {
		return err
	}
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}

func pausedBy(b *job.Batch, code string) bool {
	return b.PauseReason != nil && b.PauseReason.Code == code
}

func (e *execution) statusOf(b *job.Batch, interrupted bool) int {
	switch {
	case b.State == job.Completed && e.allowed.cover(b.Counts), pausedBy(b, job.PausedPilot):
		return 0
	case b.State == job.Completed:
		return exitFailedItems
	case interrupted:
		return exitInterrupted
	case b.State == job.Cancelled, b.Kind.StoppedAtFailure(b.PauseReason):
		return exitFailedItems
	}
	return exitPaused
}

func (e *execution) conclude(ctx context.Context, b *job.Batch) (err error) {
	if b.PauseReason != nil {
		e.say.Field("Paused", "%s: %s", terminal.Warning.Of(b.PauseReason.Code), b.PauseReason.Message)
	}
	describePilot(e.say, b)
	e.say.Field("Items", "%s", countsOf(b.Counts))
	describeSpend(e.say, b)
	if err := e.concludeAgreement(ctx, b); err != nil {
		return err
	}
	if err := e.describeSubmissions(ctx, e.say, b); err != nil {
		return err
	}
	if slices.Contains(b.Models, demoModel) {
		e.say.Field("Model", "%s", terminal.Warning.Of("demo: these answers are placeholders; name a real model with -m PROVIDER/MODEL"))
	}
	if b.Forecast != nil && (pausedBy(b, job.PausedPilot) || pausedBy(b, job.PausedBudget)) {
		describeForecast(e.say, b.Forecast)
	}
	failures, err := e.svc.Results.Failures(ctx, b.ID)
	if err != nil {
		return err
	}
	describeFailures(e.say, failures, nil)
	if _, err := os.Stat(b.RunFolder); err == nil {
		e.say.Field("Run folder", "%s", nearby(b.RunFolder))
	}
	delivered := false
	if e.deliver != nil {
		if delivered, err = e.deliver(ctx, b); err != nil {
			return err
		}
	}
	switch {
	case e.events != nil:
		e.events.send("result", map[string]any{"batch": b, "failures": failures, "remedies": remediesOf(b.PauseReason), "output": e.written})
	case e.json:
		err = e.printJSON(b)
	case e.out.IsTerminal() && !e.quiet && (!delivered || pausedBy(b, job.PausedPilot)):
		err = e.printFirstResults(ctx, b)
	}
	if err != nil {
		return err
	}
	return e.advise(ctx, b, failures, delivered)
}

// nearby shortens a path that lies under the present folder.
func nearby(path string) string {
	here, _ := os.Getwd() // Without it the path stays whole.
	if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

func describeFailures(s *terminal.Screen, groups []results.FailureGroup, retry func(code string) terminal.Span) {
	label := "Failures"
	for _, group := range groups {
		age := ""
		if group.Old > 0 {
			age = fmt.Sprintf(" (%s new, %s as in the last batch and not sent again)", text.Number(group.Count-group.Old), text.Number(group.Old))
		}
		s.Field(label, "%s %s%s, such as row %d: %s", text.Number(group.Count), terminal.Bad.Of(group.Code), age, group.Rows[0], text.Line(group.Message, 300))
		if label = ""; retry != nil {
			s.Field("", "  %s", retry(group.Code))
		}
	}
}

func (e *execution) printFirstResults(ctx context.Context, b *job.Batch) error {
	if b.Counts.Succeeded == 0 {
		return nil
	}
	items, err := e.svc.Results.Items(ctx, b.ID, results.Query{State: job.ItemSucceeded, Limit: firstResults})
	if err != nil {
		return err
	}
	e.out.Line("")
	table := e.out.Table(1, "ROW", "INPUT", "OUTPUT")
	for item, err := range items {
		if err != nil {
			return err
		}
		table.Row(fmt.Sprint(item.Row), brief(item.Input), resultOf(item))
	}
	table.Flush()
	if more := b.Counts.Succeeded - firstResults; more > 0 {
		e.out.Line("%s", terminal.Faint.Of("and "+text.Number(more)+" more"))
	}
	return nil
}
