// Package observe reports what hosts do: metrics for Prometheus, and traces for
// OpenTelemetry. Neither ever holds a row's text, an answer, a message or a key.
package observe

import "github.com/tranche/tranche/internal/ledger"

// Finished returns what a host calls with each item that it has finished. Either
// argument may be nil. If both are, so is the result, and items cost nothing more.
func Finished(metrics *Metrics, tracer *Tracer) func(*ledger.Batch, *ledger.Item) {
	if metrics == nil && tracer == nil {
		return nil
	}
	return func(b *ledger.Batch, item *ledger.Item) {
		if metrics != nil {
			metrics.count(item)
		}
		if tracer != nil {
			tracer.finished(b, item)
		}
	}
}
