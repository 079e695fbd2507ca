package gate

import "github.com/tranche/tranche/model"

// Relay makes the route send Chat Completions requests as they were written, and
// reports whether its model can. It must come before the route's first call.
func (r *Route) Relay() bool {
	speaker, ok := r.model.(interface{ Relay() model.Model })
	if !ok {
		return false
	}
	relay := speaker.Relay()
	if relay != nil {
		r.model = relay
	}
	return relay != nil
}
