package cli

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
)

func (a *app) workerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "worker",
		Short: "Execute every running batch in the store, until stopped",
		Long: `Execute every running batch in the store, several at once, until stopped.
SIGTERM or Ctrl-C lets calls in flight finish, and leaves the batches running
for the next host. Several hosts may share one store.`,
		Args: needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.open(command.Context()); err != nil {
				return err
			}
			a.hostBatches(command.Context(), a.logger())
			return nil
		},
	}
	a.registerNoSandbox(command.Flags())
	return command
}

// logger writes a host's log to standard error, as JSON lines with --json.
func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}

// hostBatches executes running batches until ctx ends.
func (a *app) hostBatches(ctx context.Context, log *slog.Logger) {
	a.onSignal.Store(new(func() { log.Info("stopping; calls in flight are finishing") }))
	log.Info("hosting batches", "store", a.svc.Store.Name())
	a.host().Serve(ctx, log)
	log.Info("stopped")
}
