package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/spec/job"
)

// shortReply is a cap, in tokens, that has room for a label and a reason.
const shortReply = 256

// advise gives the exact commands to type next.
func (e *execution) advise(ctx context.Context, b *job.Batch, failures []results.FailureGroup, delivered bool) error {
	first := true
	tell := func(purpose string, command terminal.Span) {
		if first {
			e.say.Line("")
		}
		first = false
		e.say.Line("%s:\n  %s", purpose, command)
	}
	retriesItself := b.Kind.StoppedAtFailure(b.PauseReason) && e.again != nil
	switch {
	case b.State != job.Paused:
	case retriesItself:
		tell("To try that prompt again and go on", e.resumeLine(nil))
		tell("To go on whatever fails", e.resumeLine(nil, "--batch-continue-on-error"))
	case pausedBy(b, job.PausedBudget) && strings.HasPrefix(b.PauseReason.Message, "the project's"):
		tell("Raise project_budget in the configuration, which counts every batch in the store, and then", e.resumeLine(nil))
	case pausedBy(b, job.PausedBudget):
		tell("To go on with a higher budget", e.resumeLine([]string{"budget"}, higherBudget(b)...))
		if budget := b.Settings.GlobalBudget; b.Usage.ModelCalls == 0 && b.Settings.OutputCap() > shortReply && (budget.CostUSD != nil || budget.Tokens != nil) {
			tell("Or, if replies are short, to reserve less for each call", e.resumeLine([]string{"max-output-tokens"}, "--max-output-tokens", strconv.Itoa(shortReply)))
		}
	case pausedBy(b, job.PausedPilot):
		tell("To run the rest", e.resumeLine(pilotFlags))
	case slices.Contains([]string{job.PausedAuth, job.PausedQuota, job.PausedBadRequest, job.PausedUnreachable}, b.PauseReason.Code):
		tell("No row failed for this. Once it is mended", e.resumeLine(nil))
	default:
		tell("To go on", e.resumeLine(nil))
	}
	curable := slices.ContainsFunc(failures, func(group results.FailureGroup) bool {
		return group.Code != job.InvalidRow && group.Code != job.MissingValue
	})
	switch {
	case retriesItself:
	case b.Settings.OutputCap() > 0 && slices.ContainsFunc(failures, func(group results.FailureGroup) bool { return group.Code == job.Truncated }):
		tell("To redo the failed rows with room for longer replies", e.retryLine([]string{"max-output-tokens"}, "--max-output-tokens", strconv.Itoa(4*b.Settings.OutputCap())))
	case curable || b.State == job.Cancelled:
		tell("To try the unsuccessful rows again", e.retryLine(nil))
	}
	if len(failures) > 0 {
		tell("To see what happened to one", e.command("attempts", b.ID, "--row", fmt.Sprint(failures[0].Rows[0])))
	}
	plan, err := e.svc.Batches.Definition(ctx, b.ID)
	switch {
	case err != nil || b.Counts.Succeeded == 0:
	case plan.Repo != nil && b.State == job.Completed:
		tell("To merge the items' branches", e.command("merge", b.ID, "--into", b.ID+"-merged"))
	case !delivered && !b.Kind.Rules().Sequential:
		tell("To save the results", e.command("export", b.ID, "results.csv"))
	}
	return err
}

// resumeLine is the command that goes on with the batch, without some flags and with more words.
func (e *execution) resumeLine(without []string, more ...string) terminal.Span {
	if e.again != nil {
		return e.again(without, more...)
	}
	if e.pilot > 0 && !slices.Contains(without, "pilot") {
		more = append(more, "--pilot", strconv.Itoa(e.pilot))
		if e.draw.Gold != "" {
			more = append(more, "--pilot-gold", e.draw.Gold)
		}
		if e.draw.By != "" {
			more = append(more, "--pilot-by", e.draw.By)
		}
	}
	if e.noSandbox {
		more = append(more, "--no-sandbox")
	}
	return e.command(append([]string{"resume", e.id, "--wait"}, more...)...)
}

func (e *execution) retryLine(without []string, more ...string) terminal.Span {
	if e.again != nil {
		return e.again(without, append(more, "--retry-failed")...)
	}
	line := e.command(append([]string{"retry", e.id}, more...)...)
	line.Text += " && " + e.resumeLine(nil).Text
	return line
}
