package ledger

import (
	"hash/fnv"
	"time"

	"github.com/tranche/tranche/internal/spec/config"
)

// laneSlack is how far ahead of an even pace calls may be sent. Hosts pace
// themselves first, so the lane holds them back only when they share it.
const laneSlack = 500 * time.Millisecond

// lane holds a profile's configured limits over all the hosts of a store.
type lane struct {
	InFlight int `json:"in_flight,omitempty"`
	// NextRequest and NextToken are when an even pace would allow the next call.
	NextRequest time.Time `json:"next_request,omitzero"`
	NextToken   time.Time `json:"next_token,omitzero"`
	// PerRequest and PerToken are that pace, or 0 where there is no limit.
	PerRequest time.Duration `json:"per_request,omitempty"`
	PerToken   time.Duration `json:"per_token,omitempty"`
	// CacheReadsUnmetered leaves those tokens out, as the provider does.
	CacheReadsUnmetered bool `json:"cache_reads_unmetered,omitempty"`
}

func laneOf(profile string, limits config.Limits) int64 {
	if limits == (config.Limits{}) {
		return 0
	}
	hash := fnv.New32a()
	hash.Write([]byte(profile))
	return int64(hash.Sum32()) + 1
}

func (l *lane) idle(now time.Time) bool {
	return l.InFlight <= 0 && l.NextRequest.Before(now) && l.NextToken.Before(now)
}

// follow sets the pace. What is owed under a limit that has been changed is paid off at the new one.
func (l *lane) follow(limits config.Limits, now time.Time) {
	set := func(per *time.Duration, next *time.Time, perMinute int) {
		was := *per
		if *per = 0; perMinute > 0 {
			*per = time.Minute / time.Duration(perMinute)
		}
		if was > 0 && was != *per && next.After(now) {
			*next = now.Add(time.Duration(float64(next.Sub(now)) / float64(was) * float64(*per)))
		}
	}
	set(&l.PerRequest, &l.NextRequest, limits.RequestsPerMinute)
	set(&l.PerToken, &l.NextToken, limits.TokensPerMinute)
}

func (l *lane) admits(limits config.Limits, now time.Time) bool {
	due := now.Add(laneSlack)
	return (limits.Concurrency == 0 || l.InFlight < limits.Concurrency) && !l.NextRequest.After(due) && !l.NextToken.After(due)
}

func (l *lane) enter(tokens int64, now time.Time) {
	advance := func(next *time.Time, by time.Duration) {
		if next.Before(now) {
			*next = now
		}
		*next = next.Add(by)
	}
	l.InFlight++
	advance(&l.NextRequest, l.PerRequest)
	advance(&l.NextToken, time.Duration(tokens)*l.PerToken)
}

// settle replaces a call's expected tokens with those that it took.
func (l *lane) settle(was, now *Entry) {
	l.InFlight--
	billed := now.billed()
	took := billed.Tokens()
	if l.CacheReadsUnmetered {
		took -= billed.CacheRead
	}
	if billed.Calls > 0 || now.State == Rejected {
		l.NextToken = l.NextToken.Add(time.Duration(took-was.expectedTokens) * l.PerToken)
	}
}
