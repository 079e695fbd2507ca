package delivery_test

import (
	"testing"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestDeliveryOnPostgres(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t).NewDatabase(t)
	w := newWorld(t, "openai", plainRows(20, "sloppy", "long", "flaky"), script())
	var err error
	w.Services, err = control.Open(t.Context(), database, w.Config, w.Resolve)
	ok(t, err)
	t.Cleanup(func() { ok(t, w.Close()) })

	w.hold(true)
	w.launch(batchJob + inOrder)
	first, second := w.start(), w.start()
	w.awaitSubmitted()
	equal(t, "calls at the provider, with two hosts", w.server.Bill().Waiting, 22)
	w.apply(lifecycle.Change{Action: job.Cancel})
	ok(t, w.host().Settle(t.Context(), batchID, w))
	first()
	second()
	w.checkBooks()

	w.server.Set(func(s *fake.Settings) { s.Hold, s.Expire = false, 1 })
	w.apply(lifecycle.Change{Action: job.Retry})
	w.run(batchJob)
	w.checkCompleted()
}
