package gate

import (
	"time"
)

// waitLife is how long a reason for waiting is still given once calls succeed.
const waitLife = time.Second

// waiting returns at once, since the pacer and the store's writer call it.
func (b *Batch) waiting(reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waitedFor, b.waitedAt = reason, time.Now()
}

// Delay says why calls are failing or waiting just now, or is "". Any words of a provider's follow a colon.
func (b *Batch) Delay() string {
	b.mu.Lock()
	routes, reason, at := b.routes, b.waitedFor, b.waitedAt
	b.mu.Unlock()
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
