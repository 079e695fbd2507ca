package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

const (
	// Timeouts are an outage once this many rows have met nothing else for LongestOutage,
	// or, in a batch that is known to work, this many for any time.
	fewSilent, manySilent = 3, 20
	// maxExcused is how many of one call's timeouts may be put down to a queue.
	maxExcused = 3
)

// timeouts is the part of a route's health that concerns calls with no reply.
type timeouts struct {
	// silent counts the rows whose first tries have timed out with no success since they were sent, the first at silentSince.
	silent      int
	silentSince time.Time
	// abandoned is when a call last timed out in the server's queue. The server may still be working through those.
	abandoned time.Time
}

// handleTimeout returns nil if the call is to be sent again, without using an attempt.
func (s *sender) handleTimeout(ctx context.Context, out outcome) error {
	entry := out.entry
	if s.excused < maxExcused && s.health.wasQueued(entry.Started, entry.Reserved.Time) {
		s.excused++
		entry.Usage.Time, entry.Message = 0, "no reply came in time, while the server worked on earlier calls"
		s.pacer.limitQueue(&s.queue, int(out.served*3/4))
		s.last, s.lastAt = nil, time.Now()
		s.batch.waiting("the server queues calls, so fewer are sent at once")
		return s.awaitSuccess(ctx)
	}
	if s.health.timedOut(entry.Started, s.journal.Item.Attempts == 0, s.batch.Proven) {
		entry.Usage.Time = 0 // It would use up the attempt.
		message := fmt.Sprintf("%s at %s takes calls, but has stopped answering them in time; if it is only slow, raise --timeout", s.Name, s.Target.Traits.Address)
		return &Halt{job.Fault{Code: job.PausedUnreachable, Message: message}}
	}
	s.journal.Item.Allowance.Time += entry.Usage.Time
	return ErrOutOfTime
}

// wasQueued says whether a call spent its time behind others: no later one
// overtook it, and earlier ones were answered or given up on well into its wait.
func (h *health) wasQueued(sent time.Time, allowed time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Calls that leave together arrive in any order.
	overtaken := h.newestSuccess.After(sent.Add(allowed / 10))
	queued := !overtaken && (h.lastSuccess.After(sent.Add(allowed/4)) || h.abandoned.After(h.newestSuccess))
	if queued {
		h.abandoned = time.Now()
	}
	return queued
}

// timedOut says whether a call that got no reply in time is part of an outage. A row that has
// failed before is no sign of one, so that slow rows cannot pause a batch over and over.
func (h *health) timedOut(sent time.Time, firstTry, proven bool) (outage bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if firstTry && !h.lastSuccess.After(sent) {
		if h.silent++; h.silent == 1 {
			h.silentSince = sent
		}
	}
	return h.silent >= fewSilent && time.Since(h.silentSince) >= LongestOutage || h.silent >= manySilent && (proven || h.answers.Load() > 0)
}
