package engine

import (
	"time"

	"github.com/tranche/tranche/internal/ledger"
)

// minDelay is how long calls wait before the store is told, and how often it is told again at most.
const minDelay = time.Second

// delayReport tells the observer why calls fail or wait, and the store too, for other processes to show.
type delayReport struct {
	stored string
	// at is when the store last had the truth.
	at time.Time
}

func (d *delayReport) report(r *Run, why string) {
	if why != "" {
		r.Observer.Waiting(why)
	}
	switch age := time.Since(d.at); {
	case d.at.IsZero() || why == "" && d.stored == "":
		d.at = time.Now()
	case age >= ledger.DelayLife/3 || age >= minDelay && why != d.stored:
		// A store that is failing is reported by the work itself.
		_ = r.Store.NoteDelay(r.aborted, r.batch, why)
		d.stored, d.at = why, time.Now()
	}
}
