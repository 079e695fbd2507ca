package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

const (
	// Timeouts are an outage once this many rows have met nothing else for LongestOutage,
	// or, in a batch that is known to work, this many for any time.
	fewSilent, manySilent = 3, 20
	// maxExcused is how many of one call's timeouts may be put down to a queue or to an outage that has ended.
	maxExcused = 3
	// A probe is given no longer than this at first.
	firstProbeTime = 2 * time.Minute
)

var errNoReply = &model.Error{Fault: model.Transient, Message: "no reply came in time", MaybeBilled: true}

// timeouts is the part of a route's health that concerns calls with no reply.
type timeouts struct {
	// silent counts the rows whose first tries have timed out with no success since they were sent, the first at silentSince.
	silent      int
	silentSince time.Time
	// abandoned is when a call last timed out in the server's queue. The server may still be working through those.
	abandoned time.Time
	// stalled is when even a probe last got no reply in time, and doublings how often one has timed out.
	stalled   time.Time
	doublings int
	// rowAnswered is when a call that was no probe last succeeded.
	rowAnswered time.Time
}

// probeTime grows, since a row's own time may be too short for any call.
func (h *health) probeTime(row time.Duration) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return min(min(row, firstProbeTime)<<h.doublings, max(row, firstProbeTime))
}

func (h *health) probeTimedOut() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stalled, h.doublings = time.Now(), min(h.doublings+1, 20)
}

func (h *health) stalledSince(moment time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stalled.After(moment)
}

// handleTimeout returns nil if the call is to be sent again, without using an attempt.
func (s *sender) handleTimeout(ctx context.Context, out outcome) error {
	entry := out.entry
	queued := s.excused < maxExcused && s.health.wasQueued(entry.Started, entry.Reserved.Time)
	if queued {
		s.pacer.limitQueue(&s.queue, int(out.served*3/4))
		s.batch.waiting("the server queues calls, so fewer are sent at once")
	}
	// The time is the attempt's only once the provider is known to have been answering.
	if queued || out.silent {
		s.last, s.lastAt = nil, time.Now()
		if err := s.awaitSuccess(ctx); err != nil || !s.health.succeededSince(s.lastAt) {
			return err
		}
	}
	if queued || out.silent && s.excused < maxExcused && s.health.stalledSince(entry.Started) {
		s.excused++
		return nil
	}
	if s.health.timedOut(entry.Started, s.journal.Item.Attempts == 0, s.batch.Proven) {
		message := fmt.Sprintf("%s at %s takes calls, but has stopped answering them in time; if it is only slow, raise --timeout", s.Name, s.Target.Traits.Address)
		return &Halt{job.Fault{Code: job.PausedUnreachable, Message: message}}
	}
	s.journal.Item.Allowance.Time += entry.Usage.Time
	return ErrOutOfTime
}

// overtakenFrom is when calls begin to count as later than one, since those that leave together arrive in any order.
func overtakenFrom(sent time.Time, allowed time.Duration) time.Time { return sent.Add(allowed / 10) }

// wasQueued says whether a call spent its time behind others: no later one
// overtook it, and earlier ones were answered or given up on well into its wait.
func (h *health) wasQueued(sent time.Time, allowed time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	overtaken := h.newestSuccess.After(overtakenFrom(sent, allowed))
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
	if firstTry && !h.rowAnswered.After(sent) {
		if h.silent++; h.silent == 1 {
			h.silentSince = sent
		}
	}
	return h.silent >= fewSilent && time.Since(h.silentSince) >= LongestOutage || h.silent >= manySilent && (proven || !h.rowAnswered.IsZero())
}
