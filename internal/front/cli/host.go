package cli

import (
	"context"
	"log/slog"
	"os"

	"github.com/tranche/tranche/internal/front/observe"
	"github.com/tranche/tranche/internal/run/host"
)

// host returns a host that reports its items to whatever observes this process.
func (a *app) host() *host.Host {
	h := host.New(a.svc.Store, a.cfg, a.svc.Resolve, a.noSandbox)
	h.Finished = observe.Finished(a.metrics, a.tracer())
	return h
}

// tracer is nil unless the environment asks for traces. A collector's faults fail no command.
func (a *app) tracer() *observe.Tracer {
	tracer, err := observe.NewTracer(context.Background(), a.svc.Store, version())
	if err != nil {
		a.warn("no traces are sent: " + err.Error())
	}
	if tracer != nil {
		a.atExit = append(a.atExit, func() {
			if err := tracer.Close(); err != nil {
				a.warn("some traces were not sent: " + err.Error())
			}
		})
	}
	return tracer
}

// logger writes a host's log to standard error, as JSON lines with --json.
func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}

// hostBatches executes running batches until ctx ends.
func (a *app) hostBatches(ctx context.Context, h *host.Host, log *slog.Logger) {
	catchBrokenPipe()
	a.onSignal.Store(new(func() { log.Info("stopping; calls in flight are finishing") }))
	log.Info("hosting batches", "store", a.svc.Store.Name())
	h.Serve(ctx, log)
	log.Info("stopped")
}
