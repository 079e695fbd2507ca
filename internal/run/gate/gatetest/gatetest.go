// Package gatetest sets up a running batch in a real store, for tests of what
// calls a model. It works inside a synctest bubble.
package gatetest

import (
	"context"
	"crypto/sha256"
	"strconv"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// Batch is a running batch whose rows are all leased to the test.
type Batch struct {
	gate.Batch
	Store *ledger.Store

	t       testing.TB
	running *ledger.Batch
	lease   *ledger.Lease
}

// Deaf is a gate.Observer that hears nothing.
type Deaf struct{}

// Waiting does nothing.
func (Deaf) Waiting(string) {}

// Warn does nothing.
func (Deaf) Warn(string) {}

// Start returns a batch of so many rows.
func Start(t testing.TB, rows int, settings job.Settings) *Batch {
	b := &Batch{t: t}
	b.Stop, b.Settings, b.Observer, b.BackingOff = t.Context(), settings, Deaf{}, func() {}
	var err error
	b.Store, err = ledger.Open(t.Context(), testenv.MemoryFolder(t))
	b.check(err)
	t.Cleanup(func() { b.check(b.Store.Close()) })
	b.running, err = b.Store.Create(t.Context(), ledger.Draft{ID: "b", Plan: &job.Plan{Kind: job.Library}, Settings: settings})
	b.check(err)
	added := make([]job.Row, rows)
	for i := range added {
		added[i] = job.Row{Key: sha256.Sum256([]byte(strconv.Itoa(i))), Data: []byte("{}")}
	}
	_, err = b.Store.Append(t.Context(), b.running, added)
	b.check(err)
	b.running, err = b.Store.Apply(t.Context(), b.running, ledger.Command{Action: job.Start})
	b.check(err)
	b.lease, _, err = b.Store.OpenPartition(t.Context(), b.running, int64(rows), "")
	b.check(err)
	return b
}

func (b *Batch) check(err error) {
	if b.t.Helper(); err != nil {
		b.t.Fatal(err)
	}
}

// Route leads to a model with these traits, which costs $1 for a million tokens in and $5 out.
func (b *Batch) Route(m model.Model, traits model.Traits) *gate.Route {
	route, err := gate.New(func(string) (*config.Target, error) {
		return &config.Target{
			Traits: traits, Rates: &price.Rates{Input: price.Dollar, Output: 5 * price.Dollar},
			Open: func(context.Context) (model.Model, error) { return m, nil },
		}, nil
	}).Route(b.t.Context(), &b.Batch, traits.Name)
	b.check(err)
	return route
}

// Journal starts recording a row's item as it is stored, and returns its history too.
func (b *Batch) Journal(row int) (*ledger.Journal, []*ledger.Entry) {
	item, err := b.Store.Item(b.t.Context(), b.running, int64(row))
	b.check(err)
	j := b.Store.Journal(b.running, *b.lease, item)
	history, err := j.History(b.t.Context(), 0)
	b.check(err)
	return j, history
}

// Stored returns the batch as the ledger has it now.
func (b *Batch) Stored() *ledger.Batch {
	now, err := b.Store.Reload(b.t.Context(), b.running)
	b.check(err)
	return now
}
