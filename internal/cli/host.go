package cli

import "github.com/tranche/tranche/internal/host"

func (a *app) host() *host.Host {
	return host.New(a.svc.Store, a.cfg, a.svc.Resolve, a.noSandbox)
}
