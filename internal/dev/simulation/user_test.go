package simulation

import (
	"strings"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// patience is how long a batch may take once nothing new goes wrong.
const patience = 30 * time.Minute

// redo is the user's leave to pay again for a row's steps, from one on.
type redo struct {
	at   time.Time
	row  int64
	step int
}

// disturb starts the batch and brings one trouble after another on it.
func (w *world) disturb() {
	d := w.dice
	for range 3 + d.IntN(8) {
		if d.chance(85) {
			w.tend()
		}
		sleep(d.millis(0, 60), 0)
		switch n := d.IntN(100); {
		case n < 45:
			what := pick(d, crash, crashBeforeCommit, crashAfterCommit, errorBeforeCommit, errorAfterCommit, errorOnRead, fullDisk, interrupt)
			if what == interrupt {
				w.note(string(what))
			}
			for _, m := range w.machines {
				if d.chance(80) || len(w.machines) == 1 {
					m.suffer(what, d.IntN(4), d.millis(10, 200))
				}
			}
		case n < 70:
			w.castSpell()
		default:
			w.interfere()
		}
		sleep(d.millis(0, 30), 0)
	}
}

func (w *world) castSpell() {
	d, p := w.dice, w.provider
	spell, lasting := pick(d, throttled, throttledFor, unreachable, overloaded, failing, dropping, loginPage, shed, badKey, noQuota, misconfigured, suspended), d.millis(20, 400)
	switch outage := strings.HasPrefix(string(spell), "outage") || spell == throttled; {
	case spell == shed && d.chance(30):
		lasting = 40 * time.Second
	case spell == suspended && d.chance(30):
		lasting = 5 * time.Second
	case outage && d.chance(0.3):
		lasting = 11 * time.Minute
		w.note("spell longer than a host waits")
	case outage && d.chance(5):
		lasting = 25 * time.Second
		w.note("spell longer than six resends")
	}
	w.note("spell: "+string(spell), "for ", lasting)
	p.books.Lock()
	defer p.books.Unlock()
	p.spell, p.spellBegins, p.spellEnds = spell, time.Now(), time.Now().Add(lasting)
}

// interfere gives commands, whether or not they are legal just now.
func (w *world) interfere() {
	d := w.dice
	action := pick(d, job.Pause, job.Pause, job.Cancel, job.Retry, job.Rewind, job.Configure)
	if action == job.Retry || action == job.Rewind || action == job.Pause {
		w.command(ledger.Command{Action: job.Pause})
		sleep(d.millis(0, 60), 0)
	}
	c := ledger.Command{Action: action}
	switch action {
	case job.Pause:
		c.Action = job.Resume
		if d.chance(30) {
			c.Pilot = []int64{1 + d.Int64N(20), 21 + d.Int64N(20), 41 + d.Int64N(10)}
		}
	case job.Rewind:
		if d.chance(70) {
			c.Rows = []int64{1 + d.Int64N(10), 1 + d.Int64N(10)}
		}
		if w.job.shape == pipeline {
			c.Step = d.IntN(2)
		}
	case job.Configure:
		c.Settings.PartitionSize = new(5 + d.IntN(30))
	}
	w.command(c)
}

func (w *world) command(c ledger.Command) {
	var redos []redo
	if c.Action == job.Retry {
		for item, err := range w.store.Items(w.t.Context(), w.batch, ledger.Filter{}) {
			w.must(err)
			if item.State != job.ItemFailed && (item.State != job.ItemCancelled || item.Position.Failing == nil) {
				continue
			}
			redos = append(redos, redo{time.Now(), item.Number, item.Position.Step})
			if item.Position.Hooked {
				redos[len(redos)-1].step = 0
			}
		}
	}
	_, err := w.store.Apply(w.t.Context(), w.batch, c)
	if problem.CodeOf(err) == problem.IllegalTransition {
		w.note("command: refused", c.Action)
		return
	}
	w.must(err)
	w.note("command: "+string(c.Action), c.Rows, c.Step, c.Pilot)
	if c.Action == job.Rewind {
		for _, row := range c.Rows {
			redos = append(redos, redo{time.Now(), row, c.Step})
		}
		if c.Rows == nil {
			redos = append(redos, redo{at: time.Now(), step: c.Step})
		}
	}
	w.redos = append(w.redos, redos...)
	if c.Action == job.Cancel || c.Action == job.Rewind {
		w.record(upset{aborts: true})
	}
}

// tend does what the batch's state asks of a user, and reports whether it has completed.
func (w *world) tend() bool {
	b, err := w.store.Reload(w.t.Context(), w.batch)
	w.must(err)
	if b.State == job.Completed && b.Counts.Cancelled == 0 {
		return true
	}
	switch b.State {
	case job.Ready:
		w.command(ledger.Command{Action: job.Start})
	case job.Cancelled, job.Completed:
		w.command(ledger.Command{Action: job.Retry})
		w.command(ledger.Command{Action: job.Resume})
	case job.Paused:
		w.note("paused: "+b.Pause.Code, b.Pause.Message)
		w.judgePause(b)
		resume := ledger.Command{Action: job.Resume}
		if b.Pause.Code == job.PausedBudget {
			resume.Settings.GlobalBudget = w.raiseBudget(strings.Contains(b.Pause.Message, "project's"))
		}
		w.command(resume)
	}
	for _, m := range w.machines {
		signal(m.wanted)
	}
	return false
}

// raiseBudget doubles the project's budget or the batch's, and returns the batch's.
func (w *world) raiseBudget(project bool) job.Budget {
	p := w.provider
	p.books.Lock()
	defer p.books.Unlock()
	budget := &p.budgets[0]
	if project {
		budget = &p.budgets[1]
	}
	*budget = job.Budget{Tokens: double(budget.Tokens), ModelCalls: double(budget.ModelCalls), CostUSD: double(budget.CostUSD), ActiveSeconds: double(budget.ActiveSeconds)}
	return p.budgets[0]
}

func double[T ~int64 | ~float64](limit *T) *T {
	if limit == nil {
		return nil
	}
	return new(2 * *limit)
}

// seeThrough tends the batch until it completes.
func (w *world) seeThrough() {
	deadline := time.After(patience)
	for !w.tend() {
		select {
		case <-w.idle:
			sleep(w.dice.millis(20, 200), 0)
		case <-deadline:
			w.broke(noRowLost, "the batch has not completed %s after its last trouble", patience)
			w.command(ledger.Command{Action: job.Cancel})
			return
		}
	}
}
