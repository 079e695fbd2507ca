package cli

import (
	"context"

	"github.com/tranche/tranche/internal/host"
	"github.com/tranche/tranche/internal/observe"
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
