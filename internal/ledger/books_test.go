package ledger

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pgregory.net/rapid"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

var errWouldWait = errors.New("the call would have waited")

// tryReserve gives up where Reserve would wait for room in a budget.
func tryReserve(j *Journal, r *Reservation) (*Entry, error) {
	stop, giveUp := context.WithCancelCause(r.Stop)
	defer giveUp(nil)
	r.Stop, r.Waiting = stop, func(string) { giveUp(errWouldWait) }
	call, err := j.Reserve(r)
	if stop.Err() != nil {
		err = context.Cause(stop)
	}
	return call, err
}

// amounts are tokens, calls and money.
type amounts [3]int64

const moneyUnit = 2

func amountsOf(t Tally) amounts { return amounts{t.Tokens(), t.Calls, t.Cost} }

func (a *amounts) add(t Tally, sign int64) {
	for unit, n := range amountsOf(t) {
		a[unit] += sign * n
	}
}

// account is the model of one budget. A limit below 0 is none.
type account struct{ limit, spent, live amounts }

func drawAccount(t *rapid.T, spent amounts) *account {
	a := &account{spent: spent}
	for unit, most := range (amounts{3000, 20, 30_000}) {
		if a.limit[unit] = -1; rapid.Bool().Draw(t, "limited") {
			a.limit[unit] = spent[unit] + most - rapid.Int64Range(0, most).Draw(t, "limit")
		}
	}
	return a
}

func (a *account) budget() job.Budget {
	var limits [3]*int64
	for unit, limit := range a.limit {
		if limit >= 0 {
			limits[unit] = &limit
		}
	}
	return job.Budget{Tokens: limits[0], ModelCalls: limits[1], CostUSD: (*price.USD)(limits[2])}
}

// verdict is what becomes of a call: a lone one goes if it fits, and others only within a quarter of what is left.
func (a *account) verdict(worst Tally, answered bool) error {
	alone := a.live == amounts{}
	for unit, need := range amountsOf(worst) {
		switch left := a.limit[unit] - a.spent[unit]; {
		case a.limit[unit] < 0:
		case alone && need > left:
			return ErrStopped
		case alone:
		case unit == moneyUnit && !answered && 16*(a.live[unit]+need) > left, 4*(a.live[unit]+need) > a.limit[unit], 2*(a.live[unit]+need) > left:
			return errWouldWait
		}
	}
	return nil
}

// spender is a batch with its own budget. Each of its calls has a partition to itself.
type spender struct {
	batch *Batch
	*account
}

type spending struct {
	flight
	from     *holder
	accounts [2]*account
	lost     bool
}

func (c *spending) book(spent, live Tally, sign int64) {
	for _, a := range c.accounts {
		a.spent.add(spent, 1)
		a.live.add(live, sign)
	}
}

func budgetsMatchAModel(f *fixture) {
	rapid.Check(f.t, func(t *rapid.T) {
		f := f.within(t)
		project := drawAccount(t, amountsOf(f.projectBooks().Spent()))
		var spenders []spender
		for range 2 {
			own := drawAccount(t, amounts{})
			spenders = append(spenders, spender{f.do(f.ready(200, job.Settings{GlobalBudget: own.budget()}), job.Start), own})
		}
		defer func() {
			for _, s := range spenders {
				f.do(s.batch, job.Cancel)
			}
		}()
		var calls []*spending
		tally := func(t *rapid.T, input, output int64) Tally {
			input, output = rapid.Int64Range(0, input).Draw(t, "input"), rapid.Int64Range(0, output).Draw(t, "output")
			return Tally{Input: input, Output: output, Calls: 1, Cost: 3*input + 15*output}
		}
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) {
				for a, books := range map[*account]Books{project: f.projectBooks(), spenders[0].account: f.now(spenders[0].batch).Books, spenders[1].account: f.now(spenders[1].batch).Books} {
					f.equal("spent and live", []amounts{amountsOf(books.Spent()), amountsOf(books.Live)}, []amounts{a.spent, a.live})
				}
			},
			"reserve": func(t *rapid.T) {
				by := spenders[rapid.IntRange(0, 1).Draw(t, "batch")]
				s, r := f.lease(by.batch, 1), f.reservation()
				worst := tally(t, 300, 300)
				r.Worst, r.ProjectBudget = exactly(worst), project.budget()
				want := by.verdict(worst, f.now(by.batch).Books.Used.Calls > 0)
				if want == nil {
					want = project.verdict(worst, f.projectBooks().Used.Calls > 0)
				}
				j := s.journal(s.lease.First)
				call, err := tryReserve(j, r)
				if f.equal("the verdict", err, want); err == nil {
					calls = append(calls, &spending{flight: flight{j, call}, from: s, accounts: [...]*account{project, by.account}})
					calls[len(calls)-1].book(Tally{}, worst, 1)
				}
				if errors.Is(err, ErrStopped) {
					f.equal("the pause", f.now(by.batch).Pause.Code, job.PausedBudget)
					f.do(by.batch, job.Resume)
				}
			},
			"settle": func(t *rapid.T) {
				c := takeAny(t, &calls)
				worst := c.call.Reserved
				c.call.State = rapid.SampledFrom([]State{Answered, Answered, Rejected, Lost, Unreported}).Draw(t, "state")
				charged := map[State]Tally{Lost: worst, Unreported: worst}[c.call.State]
				if c.call.State == Answered {
					// A provider may bill past the reservation.
					charged = tally(t, worst.Input+20, worst.Output)
					c.call.Usage = charged
				}
				c.Settle(c.call)
				if err := c.Commit(); c.lost {
					f.equal("a late reply", err, ErrFenced)
					charged.subtract(worst)
					c.book(charged, Tally{}, 0)
				} else {
					f.must(err)
					c.book(charged, worst, -1)
				}
			},
			"crash": func(t *rapid.T) {
				c := takeAny(t, new(slices.DeleteFunc(slices.Clone(calls), func(c *spending) bool { return c.lost })))
				c.from.release()
				c.lost = true
				c.book(c.call.Reserved, c.call.Reserved, -1)
			},
		})
	})
}

func budgetHoldsOverHosts(f *fixture) {
	const limit = 40
	b := f.do(f.ready(90, job.Settings{GlobalBudget: job.Budget{ModelCalls: new(int64(limit))}}), job.Start)
	var journals []*Journal
	for range 3 {
		s := f.other().lease(b, 30)
		for row := s.lease.First; row <= s.lease.Last; row++ {
			journals = append(journals, s.journal(row))
		}
	}
	var sent atomic.Int64
	var hosts sync.WaitGroup
	for _, j := range journals {
		hosts.Go(func() {
			call, err := j.Reserve(f.reservation())
			if err != nil {
				f.equal("why a call was not sent", err, ErrStopped)
				return
			}
			sent.Add(1)
			f.equal("a reply's error", flight{j, call}.answer(Succeeded, "1"), nil)
		})
	}
	hosts.Wait()
	b = f.now(b)
	f.equal("calls, books and pause", []any{sent.Load(), b.Books, b.Pause.Code, b.Revision}, []any{int64(limit), Books{Used: times(limit, usualBill())}, job.PausedBudget, int64(3)})
}

func secondsAreReserved(f *fixture) {
	s := f.running(3, job.Settings{GlobalBudget: job.Budget{ActiveSeconds: new(2.5)}})
	first := s.send(1)
	f.equal("the time of a lone call", first.call.Reserved.Time, 2500*time.Millisecond)
	_, err := tryReserve(s.journal(2), f.reservation())
	f.equal("a call beside it", err, errWouldWait)
	f.must(first.answer(Succeeded, "1"))
	second := s.send(2)
	f.equal("the time of the next", second.call.Reserved.Time, 1500*time.Millisecond)
	f.must(second.answer(Succeeded, "2"))

	slow := f.reservation()
	slow.MinTime = time.Second
	_, err = s.journal(3).Reserve(slow)
	f.equal("a call that could not end in time", []any{err, f.now(s.batch).Pause.Code}, []any{ErrStopped, job.PausedBudget})
}

func concurrencyCountsUnrecordedReplies(f *fixture) {
	b := f.do(f.ready(4, job.Settings{Concurrency: new(2)}), job.Start)
	here, there := f.lease(b, 2), f.other().lease(b, 2)
	first := here.send(1)
	here.send(2)
	third, granted := there.journal(3), make(chan error)
	go func() {
		_, err := third.Reserve(f.reservation())
		granted <- err
	}()
	// This commit shows that the other host's writer has had a turn.
	f.must(there.journal(4).Commit())
	time.Sleep(2 * recheckEvery)
	f.equal("at the limit", f.states(b), "rrpp")
	f.must(first.answer(Succeeded, "1"))
	f.must(<-granted)
	f.equal("once a reply is recorded", f.states(b), "srrp")
}
