package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	// commitDelay is the longest that a reply may go unrecorded.
	commitDelay = 5 * time.Millisecond
	// obeyWithin is how soon a host must have dropped the calls that a command aborted.
	obeyWithin = time.Second
)

// safe says that nothing can excuse the loss of a call's reply.
func (w *world) safe(c *call) bool {
	return c.delivered && !slices.ContainsFunc(w.upsets, func(u upset) bool {
		from := c.ended
		if u.aborts {
			from = c.sent
		}
		return (u.to == nil || u.to == c.from) && !u.at.Before(from) && !u.at.After(c.ended.Add(commitDelay))
	})
}

// justAborted says whether calls that the ledger has given up may still be in flight.
func (w *world) justAborted() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.upsets, func(u upset) bool { return u.to == nil && time.Since(u.at) < obeyWithin })
}

// judgeRepeats holds that a request which got a usable reply is not sent again,
// unless that was in flight at an upset or the user asked for it.
func (w *world) judgeRepeats(row int64) {
	paid := map[string]*call{}
	for _, c := range w.provider.byRow[row] {
		step := slices.Index([]string{"answer", "review", "verdict", "apology"}, c.step)
		earlier := paid[c.request]
		switch {
		case earlier == nil:
		case slices.ContainsFunc(w.redos, func(r redo) bool {
			return (r.row == 0 || r.row == row) && r.step <= step && r.at.After(earlier.sent) && r.at.Before(c.sent)
		}):
			w.counts.add("repeat: asked for", 1)
		case w.safe(earlier):
			w.broke(paidOnce, "call %d repeats call %d of row %d: %s", c.serial, earlier.serial, row, w.history(row))
		default:
			w.counts.add("repeat: had been in flight", 1)
		}
		if delete(paid, c.request); c.fate == answered || c.fate == unreported {
			paid[c.request] = c
		}
	}
}

// judgeBooks compares the ledger's accounts with the provider's, call by call and in sum.
func (w *world) judgeBooks(b *ledger.Batch, items []*ledger.Item) {
	p := w.provider
	recorded := map[int]bool{}
	var confirmed, billed bill
	for _, item := range items {
		entries, err := w.store.Entries(w.t.Context(), b, item.Number, 0)
		w.must(err)
		for _, e := range entries {
			serial, err := strconv.Atoi(string(e.Raw))
			if err != nil {
				continue
			}
			c := p.calls[serial]
			if e.Probe != (c.row == probeRow) || !e.Probe && c.row != item.Number || recorded[serial] {
				w.broke(noRowLost, "call %d of row %d is recorded twice, or under row %d", serial, c.row, item.Number)
			}
			if recorded[serial] = true; c.fate != unreported && c.fate.fault() == nil {
				confirmed.add(c.bill)
			}
		}
	}
	var worked time.Duration
	for _, c := range p.calls {
		billed.add(c.bill)
		if w.safe(c) && !recorded[c.serial] {
			w.broke(paidOnce, "the reply to call %d of row %d was never recorded: %s", c.serial, c.row, w.history(c.row))
		}
		if w.safe(c) && c.fate.fault() == nil {
			worked += c.ended.Sub(c.sent)
		}
	}
	for _, budget := range p.budgets {
		if limit := budget.ActiveSeconds; limit != nil && worked > job.Seconds(*limit) {
			w.broke(budgetHolds, "calls took %s, over the budget of %s", worked, budget)
		}
	}
	project, err := w.store.ProjectBooks(w.t.Context())
	w.must(err)
	for _, books := range []ledger.Books{b.Books, project} {
		if used := books.Used; (bill{used.Calls, used.Input, used.Output}) != confirmed || used.Cost != confirmed.cost() {
			w.broke(budgetHolds, "the ledger shows %+v used, and the recorded replies came to %+v", used, confirmed)
		}
		if spent := books.Spent(); spent.Calls < billed.calls || spent.Tokens() < billed.input+billed.output || spent.Cost < billed.cost() {
			w.broke(budgetHolds, "the ledger counts %+v against budgets, and the provider billed %+v", spent, billed)
		}
		if books.Live != (ledger.Tally{}) {
			w.broke(budgetHolds, "%+v is still reserved", books.Live)
		}
	}
}
