package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/spec/job"
)

// hostTimeout is how long start and resume wait to see a host take the batch up.
const hostTimeout = 300 * time.Millisecond

// lifecycleCommand is what the lifecycle commands share.
type lifecycleCommand struct {
	*app
	*cobra.Command
	change   lifecycle.Change
	revision int64
	settings settingsFlags
	// awaitProvider is cancel's --wait.
	awaitProvider bool
}

func (a *app) newLifecycleCommand(action job.Action, short, more string) *lifecycleCommand {
	s := &lifecycleCommand{app: a, change: lifecycle.Change{Action: action}}
	s.Command = &cobra.Command{Use: string(action) + " ID", Short: short, Long: short + ".\n\n" + more, Args: needs(batchArgument), RunE: a.inStore(s.apply)}
	s.Flags().Int64Var(&s.revision, "expected-revision", 0, "change nothing unless the batch is at revision `N`")
	s.Flags().StringVar(&s.change.Reason, "reason", "", "the `TEXT` to record in the batch's history")
	return s
}

func (s *lifecycleCommand) apply(ctx context.Context, args []string) (err error) {
	if s.Flags().Changed("expected-revision") {
		s.change.ExpectedRevision = &s.revision
	}
	if s.change.Settings, err = s.settings.read(); err != nil {
		return err
	}
	if err := checkPilot(s.Flags(), s.change.Pilot); err != nil {
		return err
	}
	if s.noSandbox && !s.change.Executing {
		s.warn("--no-sandbox applies only with --wait; a host has its own, as in: tranche worker --no-sandbox")
	}
	b, err := s.svc.Lifecycle.Apply(ctx, args[0], s.change)
	if err != nil {
		return err
	}
	if s.change.Executing {
		return (&execution{app: s.app, id: b.ID, pilot: s.change.Pilot, draw: s.change.Draw}).run(ctx, b)
	}
	if s.change.Action == job.Cancel && b.Counts.Waiting > 0 {
		if b, err = s.recall(ctx, b, s.awaitProvider); err != nil {
			return err
		}
	}
	if err := s.print(b, func() { s.printState(b) }); err != nil {
		return err
	}
	switch s.change.Action {
	case job.Pause, job.Cancel:
		if err = s.describeSubmissions(context.WithoutCancel(ctx), s.say, b); err == nil && s.awaitProvider && ctx.Err() != nil {
			return exitStatus(exitInterrupted)
		}
	case job.Start, job.Resume:
		s.checkForHost(ctx, b)
	case job.Retry, job.Rewind:
		s.say.Line("%s. Go on with: %s", b.PauseReason.Message, s.command("resume", b.ID))
	}
	return err
}

func (a *app) checkForHost(ctx context.Context, b *job.Batch) {
	for since := time.Now(); time.Since(since) < hostTimeout; time.Sleep(hostTimeout / 10) {
		now, err := a.svc.Batches.Get(ctx, b.ID)
		if err != nil || now.Hosted || now.State != job.Running {
			return
		}
		if b = now; b.Declined != "" {
			break
		}
	}
	a.explainNoHost(b)
}

func (a *app) explainNoHost(b *job.Batch) {
	switch {
	case b.Kind.Rules().NeedsProgram:
		a.say.Line("This batch belongs to a Go program. Run that program to go on with it.")
		return
	case b.Declined != "":
		a.warn("a host could not run this batch: " + b.Declined)
	}
	a.say.Line("No host is running it. Run it here with %s, or start a host with %s or %s.",
		a.command("resume", b.ID, "--wait"), a.command("serve"), a.command("worker"))
}

func (a *app) startCommand(action job.Action) *cobra.Command {
	short := map[job.Action]string{job.Start: "Start a batch that is ready", job.Resume: "Go on with a paused batch"}[action]
	s := a.newLifecycleCommand(action, short, `A host (tranche serve or tranche worker) then takes it up. With --wait it runs here
instead, also if it was running already. Run settings last until they are changed again.
A pilot that has not ended stays a pilot; once it has ended, resume runs the rest.`)
	s.Flags().BoolVar(&s.change.Executing, "wait", false, "execute the batch in the foreground")
	registerPilot(s.Flags(), &s.change.Pilot, &s.change.Draw)
	s.settings.register(s.Flags())
	a.registerNoSandbox(s.Flags())
	return s.Command
}

func (a *app) pauseCommand() *cobra.Command {
	return a.newLifecycleCommand(job.Pause, "Pause a running batch", "Calls in flight finish and are recorded. No new call is sent.\nCalls in a provider's batch stay there, and are collected on resume.").Command
}

func (a *app) cancelCommand() *cobra.Command {
	s := a.newLifecycleCommand(job.Cancel, "Cancel a batch", `Calls in flight are aborted, and finished items are kept. tranche retry brings the others back.
A provider's batch is cancelled too; what it had done is billed, and kept.`)
	s.Flags().BoolVar(&s.awaitProvider, "wait", false, "wait until the provider's batch has ended, and collect what it had done")
	return s.Command
}

func (s *lifecycleCommand) registerItemKeys() {
	s.Flags().StringSliceVar(&s.change.ItemKeys, "item-key", nil, "only the item whose key starts with `KEY` (repeatable)")
}

func (a *app) retryCommand() *cobra.Command {
	s := a.newLifecycleCommand(job.Retry, "Make failed and cancelled items pending again",
		"They get fresh retries and item budgets, and their history stays. The batch is left paused.")
	s.Example = "  tranche retry tickets --error-code truncated --max-output-tokens 8000\n  tranche retry tickets --item-key 3f9a --fallback-profile strong"
	s.registerItemKeys()
	s.Flags().StringVar(&s.change.ErrorCode, "error-code", "", "only the items that failed with `CODE`")
	s.settings.register(s.Flags())
	return s.Command
}

func (a *app) rewindCommand() *cobra.Command {
	s := a.newLifecycleCommand(job.Rewind, "Return items to the record and files that they had before a step",
		"Their history and their spending stay. The batch is left paused.")
	s.Use = "rewind ID --to STEP"
	s.Args = cobra.MatchAll(s.Args, func(*cobra.Command, []string) error {
		if s.change.Step == "" {
			return errors.New("rewind needs --to STEP, the step to run again")
		}
		return nil
	})
	s.Flags().StringVar(&s.change.Step, "to", "", "the `STEP` to run again, with those after it")
	s.registerItemKeys()
	return s.Command
}
