package gate

import (
	"sync"
	"time"
)

// waitLife is how long a reason for waiting is still given once calls succeed.
const waitLife = time.Second

// delays holds what a batch's calls last waited for.
type delays struct {
	mu     sync.Mutex
	routes []*Route
	reason string
	at     time.Time
}

// waiting returns at once, since the pacer and the store's writer call it.
func (b *Batch) waiting(reason string) {
	d := &b.delays
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reason, d.at = reason, time.Now()
}

// Delay says why calls are failing or waiting just now, or is "". Any words of a provider's follow a colon.
func (b *Batch) Delay() string {
	d := &b.delays
	d.mu.Lock()
	routes, reason, at := d.routes, d.reason, d.at
	d.mu.Unlock()
	for _, r := range routes {
		if failing := r.health.describe(r.Name); failing != "" {
			return failing
		}
		if time.Since(at) > waitLife && r.health.succeededSince(at) {
			reason = ""
		}
	}
	return reason
}
