package gate

import (
	"time"

	"github.com/tranche/tranche/model"
)

const (
	// burstShare is how much of what a provider says is left may be used at once.
	burstShare = 0.9
	// Calls arrive less evenly than they leave. A provider's bucket that holds only
	// one cannot even that out, so each is then counted as this much more.
	tightMargin = 0.025
)

// bucket mirrors one of a provider's limits: it fills evenly, and each call takes from it.
type bucket struct {
	// perSecond is 0 while the limit is unknown.
	perSecond, level, capacity float64
	filled                     time.Time
	// taken is a running total. A reply's headers know nothing of what was taken after its call.
	taken float64
	// told is when a provider's headers first described the bucket.
	told time.Time
}

// configured returns a bucket for a limit that the user gave, with a quarter second of burst.
func configured(perMinute int, now time.Time) bucket {
	perSecond := float64(perMinute) / 60
	return bucket{perSecond: perSecond, level: perSecond / 4, capacity: perSecond / 4, filled: now}
}

func (b *bucket) fill(now time.Time) {
	b.level = min(b.capacity, b.level+now.Sub(b.filled).Seconds()*b.perSecond)
	b.filled = now
}

// exceeds says whether an amount is over a whole minute of a provider's limit.
func (b *bucket) exceeds(amount float64) bool { return !b.told.IsZero() && amount > 60*b.perSecond }

// wait is how long until a call that takes this much may go. One that takes
// more than the bucket holds goes when it is full, and leaves it in debt.
func (b *bucket) wait(amount float64, now time.Time) time.Duration {
	if b.perSecond == 0 {
		return 0
	}
	b.fill(now)
	return time.Duration((min(amount, b.capacity) - b.level) / b.perSecond * float64(time.Second))
}

// take returns the mark to give to sync.
func (b *bucket) take(amount float64) (mark float64) {
	if !b.told.IsZero() && b.capacity < 2*amount {
		amount *= 1 + tightMargin
	}
	b.level -= amount
	b.taken += amount
	return b.taken
}

// giveBack undoes the taking for a call that used nothing.
func (b *bucket) giveBack(amount float64) {
	b.level += amount
	b.taken -= amount
}

// refund gives back what a refused call took, if it went before the limit was known: under a small
// limit, the first few would be minutes of debt. A later refusal shows that the bucket is too hopeful.
func (b *bucket) refund(amount float64, sent time.Time) {
	if b.told.IsZero() || sent.Before(b.told) {
		b.giveBack(amount)
	}
}

// sync corrects the bucket by the headers of a call that was sent at the given time and mark.
func (b *bucket) sync(limit model.RateLimit, sent time.Time, mark float64, now time.Time) {
	if limit.PerMinute <= 0 {
		return
	}
	remaining, since := float64(limit.Remaining), max(b.taken-mark, 0)
	b.capacity = min(max(b.capacity, remaining*burstShare, 1), float64(limit.PerMinute))
	if b.told.IsZero() {
		b.level, b.filled, b.told = remaining*burstShare-since, now, now
	}
	b.fill(now)
	b.perSecond = float64(limit.PerMinute) / 60
	// Lower only: others may be using the same account.
	b.level = min(b.level, remaining-since+now.Sub(sent).Seconds()*b.perSecond)
}
