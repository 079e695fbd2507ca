package gate

import "time"

const (
	firstHold = 250 * time.Millisecond
	maxHold   = 8 * time.Second
	// One call's refusal holds the others no longer than this, if a later call got through.
	loneHold = 2 * time.Second
	// A timer that fires late may be made up for by this much.
	catchUp = 20 * time.Millisecond
)

// throttle finds a limit that shows itself only by refusals.
type throttle struct {
	holdUntil time.Time
	// hold is the next wait after a refusal that names none.
	hold time.Duration
	// rate is in calls a second, and 0 until a call has been refused.
	rate float64
	next time.Time

	// refusedAt is the rate at the last cut, and accepted counts successes since.
	refusedAt float64
	accepted  int
	lastCut   time.Time
	lastHold  time.Time
	// shown is when a refused call last got through after all, or a probe was refused.
	shown time.Time
	// rows counts those that have been refused, and blamed the times that one was refused again while others succeeded.
	rows, blamed int
	// lone is when the refused call was sent, if it is the only one of the present hold.
	lone time.Time

	// These count the sends of this second and of the one before.
	second        time.Time
	recent, prior float64
}

func (t *throttle) wait(now time.Time) time.Duration {
	return max(t.holdUntil.Sub(now), t.next.Sub(now))
}

func (t *throttle) sent(now time.Time) {
	t.roll(now)
	t.recent++
	if t.rate > 0 {
		if earliest := now.Add(-catchUp); t.next.Before(earliest) {
			t.next = earliest
		}
		t.next = t.next.Add(time.Duration(float64(time.Second) / t.rate))
	}
}

func (t *throttle) roll(now time.Time) {
	switch age := now.Sub(t.second); {
	case age >= 2*time.Second:
		t.second, t.recent, t.prior = now, 0, 0
	case age >= time.Second:
		t.second, t.recent, t.prior = t.second.Add(time.Second), 0, t.recent
	}
}

func (t *throttle) succeeded(sent time.Time) {
	if until := t.lastHold.Add(loneHold); !t.lone.IsZero() && sent.After(t.lone) && until.Before(t.holdUntil) {
		t.holdUntil = until
	}
	t.hold = 0
	t.accepted++
	// Steps shrink with the rate, since limits run from a few calls a minute upwards.
	step := min(0.05, t.rate/100)
	if t.rate > 1.5*t.refusedAt {
		step *= 10 // The limit has been lifted.
	}
	t.rate += step
}

// refused takes a 429. explained says that its headers show which limit was
// reached, so that no rate needs guessing.
func (t *throttle) refused(sent time.Time, retryAfter time.Duration, explained bool, now time.Time) {
	// Calls that were already on their way belong to the same burst.
	newBurst := !sent.Before(t.lastHold)
	if t.lone = (time.Time{}); newBurst {
		t.hold, t.lastHold, t.lone = min(max(2*t.hold, firstHold), maxHold), now, sent
	}
	if retryAfter <= 0 && newBurst {
		retryAfter = t.hold
	}
	if until := now.Add(retryAfter); until.After(t.holdUntil) {
		t.holdUntil = until
	}
	// With no success since the last cut the limit is spent, and its rate cannot be judged.
	if !newBurst || explained || t.rate > 0 && t.accepted == 0 {
		return
	}
	if t.rate == 0 {
		t.roll(now)
		t.refusedAt = max(t.recent+t.prior*(1-now.Sub(t.second).Seconds()), 1)
		t.rate = 0.8 * t.refusedAt
	} else {
		achieved := float64(t.accepted) / now.Sub(t.lastCut).Seconds()
		t.refusedAt = t.rate
		t.rate = min(0.8*t.rate, max(1.5*achieved, t.rate/2))
	}
	t.accepted, t.lastCut = 0, now
}

// blameRow takes a 429 that seems to be one row's own. If all have been such, there is no limit to keep to.
func (t *throttle) blameRow() {
	if t.blamed++; t.blamed >= t.rows && t.shown.IsZero() {
		t.rate, t.hold, t.next, t.rows, t.blamed = 0, 0, time.Time{}, 0, 0
	}
}
