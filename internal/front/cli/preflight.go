package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func (a *app) dryRunCommand() *cobra.Command {
	return a.preflightCommand("dry-run JOB", "Check a job file and show its prompts, permissions and forecast", a.printDryRun)
}

func (a *app) createCommand() *cobra.Command {
	return a.preflightCommand("create JOB", "Check a job file and store its batch, ready to start", a.create)
}

func (a *app) preflightCommand(use, short string, then func(context.Context, *preflight.Preflight) error) *cobra.Command {
	var flags jobFlags
	command := &cobra.Command{
		Use:   use,
		Short: short,
		Long:  short + ". No model is called, and no key is needed.",
		Args:  needs("a job file; write one with: tranche init"),
		RunE: func(command *cobra.Command, args []string) error {
			flags.file = args[0]
			cfg, err := a.config()
			if err != nil {
				return err
			}
			request, err := flags.request(cfg, "")
			if err == nil {
				err = a.open(command.Context())
			}
			if err != nil {
				return err
			}
			request.DryRun = true
			p, err := a.svc.Preflight.Check(command.Context(), request)
			if err != nil {
				return err
			}
			return then(command.Context(), p)
		},
	}
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && slices.Contains([]string{"f", "file"}, unknown.GetSpecifiedName()) {
			return fmt.Errorf("%s takes the job file with no flag, as in: tranche %[1]s job.yaml", command.Name())
		}
		return suggestFlag(command, err)
	})
	flags.registerModel(command.Flags())
	flags.data.registerSkip(command.Flags())
	a.registerNoSandbox(command.Flags())
	return command
}

func (a *app) printDryRun(ctx context.Context, p *preflight.Preflight) error {
	if err := a.svc.Preflight.CheckKeys(ctx, p); err != nil {
		p.Warnings = append(p.Warnings, problem.MessageOf(err))
	}
	if a.json {
		a.warnOf(p)
		return a.printJSON(p)
	}
	a.describePreflight(a.out, p, len(p.SamplePrompts))
	a.say.Line("Nothing was sent.")
	return nil
}

func (a *app) create(ctx context.Context, p *preflight.Preflight) error {
	a.describePreflight(a.say, p, 1)
	b, err := a.svc.Preflight.Create(ctx, p)
	if err != nil {
		return err
	}
	if p.Existing != nil && p.Existing.Revision == b.Revision {
		a.warn("this batch exists already, and was left as it is")
	} else if p.Existing != nil {
		a.warn("this batch exists already, and now has " + changedSettings(p.Existing.Settings, b.Settings))
	}
	if b.State == job.Ready {
		defer a.say.Line("Start it with: %s", a.command("start", b.ID))
	}
	return a.print(b, func() { a.printState(b) })
}
