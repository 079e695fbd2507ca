package results

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	minIntervals, maxIntervals = 6, 30
	// maxFailuresRead bounds the work of finding the causes.
	maxFailuresRead = 500
)

// Activity is how a batch has gone so far. Only the first look at a batch takes longer for its size.
type Activity struct {
	// Seconds is how long the batch has been running. Pauses do not count, nor does time with no host.
	Seconds float64
	// Timeline has moments at equal intervals, from the start to the latest.
	Timeline []Moment
	Spreads  []Spread
	// Causes groups the first FailuresRead failed items.
	Causes       []FailureGroup
	FailuresRead int64
}

// Moment is how far a batch had come after running for some seconds. Pauses do not count.
type Moment struct {
	Seconds  float64
	Finished float64
	Tokens   float64
	CostUSD  float64
}

// Activity describes a batch's progress over time, its answers and its failures.
func (s *Service) Activity(ctx context.Context, id string) (*Activity, error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	sample, err := s.Store.SampleFinished(ctx, b)
	if err != nil {
		return nil, err
	}
	history, err := s.Store.WorkHistory(ctx, b)
	if err != nil {
		return nil, err
	}
	a := &Activity{Timeline: timeline(b, history, sample)}
	if a.Spreads, err = s.spreads(ctx, b, p.OutputSchema()); err != nil {
		return nil, err
	}
	a.Seconds = runningTime(history, time.Now())
	a.Causes, err = s.failures(ctx, b, maxFailuresRead)
	for _, cause := range a.Causes {
		a.FailuresRead += cause.Count
	}
	return a, err
}

// runningTime is how long a batch had been in the state running by some time.
func runningTime(history []job.Event, by time.Time) (seconds float64) {
	for i, event := range history {
		until := by
		if i+1 < len(history) && history[i+1].At.Before(by) {
			until = history[i+1].At
		}
		if event.State == job.Running {
			seconds += max(until.Sub(event.At).Seconds(), 0)
		}
	}
	return seconds
}

func timeline(b *ledger.Batch, history []job.Event, sample []*ledger.ItemSummary) []Moment {
	end := Moment{
		Seconds: runningTime(history, time.Now()), Finished: float64(b.Counts.Succeeded + b.Counts.Failed),
		Tokens: float64(b.Books.Used.Tokens()), CostUSD: price.USD(b.Books.Used.Cost).Dollars(),
	}
	if len(sample) == 0 || end.Seconds == 0 || end.Finished == 0 {
		return []Moment{}
	}
	known := append(append([]Moment{{}}, cumulative(history, sample, end)...), end)
	intervals := min(max(len(sample)/4, minIntervals), maxIntervals)
	moments := make([]Moment, intervals+1)
	for i := 1; i < intervals; i++ {
		seconds := end.Seconds * float64(i) / float64(intervals)
		next := slices.IndexFunc(known, func(m Moment) bool { return m.Seconds > seconds })
		from, to := known[next-1], known[next]
		between := func(a, b float64) float64 { return a + (b-a)*(seconds-from.Seconds)/(to.Seconds-from.Seconds) }
		moments[i] = Moment{seconds, between(from.Finished, to.Finished), between(from.Tokens, to.Tokens), between(from.CostUSD, to.CostUSD)}
	}
	moments[intervals] = end
	return moments
}

// cumulative adds up the sample in order of time, scaled to the batch's true totals.
func cumulative(history []job.Event, sample []*ledger.ItemSummary, end Moment) (moments []Moment) {
	sample = slices.SortedFunc(slices.Values(sample), func(a, b *ledger.ItemSummary) int { return a.Ended.Compare(b.Ended) })
	var whole, sum ledger.Tally
	for _, item := range sample {
		whole.Add(item.Usage)
	}
	part := func(of float64, some, all int64) float64 { return of * float64(some) / float64(cmp.Or(all, 1)) }
	mark := func(ended time.Time, done int) {
		moments = append(moments, Moment{
			min(runningTime(history, ended), end.Seconds), part(end.Finished, int64(done), int64(len(sample))),
			part(end.Tokens, sum.Tokens(), whole.Tokens()), part(end.CostUSD, sum.Cost, whole.Cost),
		})
	}
	isWhole := float64(len(sample)) >= end.Finished
	for i, item := range sample {
		// A run of neighbours ends together and stands for the rows up to the next run, so it marks where those begin.
		if !isWhole && i%ledger.SampleRun == 0 {
			mark(sample[min(i+ledger.SampleRun/2, len(sample)-1)].Ended, i)
		}
		if sum.Add(item.Usage); isWhole {
			mark(item.Ended, i+1)
		}
	}
	return moments
}
