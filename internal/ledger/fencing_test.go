package ledger

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func lateReplyIsOnlySpend(f *fixture) {
	old := f.running(2, job.Settings{})
	slow := old.send(1)
	old.release()
	f.equal("a lost call", f.now(old.batch).Books, Books{Unconfirmed: worstCase().billable()})

	f.must(f.other().lease(old.batch, 2).send(1).answer(Succeeded, `"new"`))
	slow.Remember(false, "note", "stale")
	f.equal("the late reply", slow.answer(Succeeded, `"old"`), ErrFenced)
	f.equal("the same again", slow.Commit(), ErrFenced)

	b, item, entries := f.now(old.batch), f.itemAt(old.batch, 1), f.history(old.batch, 1)
	f.equal("the item", []any{string(item.Output), item.Attempts, b.Counts.Succeeded, f.rowsIn("memories")}, []any{`"new"`, int64(1), int64(1), 0})
	f.equal("its calls", []any{entries[0].State, entries[0].HasReply(), entries[0].Outcome, entries[1].State}, []any{Late, false, "", Answered})
	f.equal("the books", []Books{b.Books, f.projectBooks()}, []Books{{Used: times(2, usualBill())}, {Used: times(2, usualBill())}})
}

func staleHostChangesNothing(f *fixture) {
	old := f.running(3, job.Settings{})
	old.release()
	current := f.lease(old.batch, 3)
	inFlight := current.send(1)

	_, err := old.journal(2).Reserve(f.reservation())
	f.equal("a call under an old lease of the same rows", err, ErrFenced)
	old.release()
	f.equal("after the old lease is given back again", f.states(old.batch), "rpp")

	f.do(old.batch, job.Pause)
	_, err = current.journal(2).Reserve(f.reservation())
	f.equal("a call after a pause", err, ErrStopped)
	f.must(inFlight.answer(Succeeded, "1"))
	f.do(old.batch, job.Resume)
	current.release()
	lease, _, err := f.OpenPartition(f.ctx, old.batch, 3, "")
	f.equal("a lease for an old revision", []any{lease == nil, err, f.states(old.batch)}, []any{true, nil, "spp"})

	last := f.lease(old.batch, 3).send(2)
	f.do(old.batch, job.Pause)
	_, err = f.Delete(f.ctx, old.batch, false)
	f.must(err)
	f.equal("a reply after a delete", []any{last.answer(Succeeded, "2"), f.rowsIn("items"), f.rowsIn("entries")}, []any{ErrFenced, 0, 0})
	f.equal("the project's books", f.projectBooks(), Books{Used: usualBill(), Unconfirmed: worstCase().billable()})
}

func failedCommitBooksOnce(f *fixture) {
	for moment, want := range map[Moment]Books{BeforeCommit: {Unconfirmed: worstCase().billable()}, AfterCommit: {Used: usualBill()}} {
		host := f.other()
		var armed atomic.Bool
		host.InjectFaults(func(at Moment) error {
			if at == moment && armed.Swap(false) {
				return errors.New("the sync failed")
			}
			return nil
		})
		s := host.running(2, job.Settings{})
		call := s.send(1)
		armed.Store(true)
		f.refused(call.answer(Succeeded, "1"), problem.Store, "the sync failed")
		f.refused(call.Suspend(), problem.Store, "the sync failed")
		s.release()
		f.equal("the books", f.now(s.batch).Books, want)
	}
}

func closeEndsWaiting(f *fixture) {
	host := f.other()
	s := host.running(3, job.Settings{GlobalBudget: job.Budget{ModelCalls: new(int64(1))}})
	inFlight, second, r := s.send(1), s.journal(2), f.reservation()
	held, ended := make(chan string, 100), make(chan error)
	r.Waiting = func(reason string) { held <- reason }
	go func() {
		_, err := second.Reserve(r)
		ended <- err
	}()
	f.equal("why it waits", <-held, "the batch's budget has no room until other calls settle")
	f.must(host.Close())
	f.equal("the waiting call fails", <-ended != nil, true)
	f.refused(inFlight.answer(Succeeded, "1"), problem.Store, "closed")
}

func TestADeadHostsBatchIsTakenUpAtOnce(t *testing.T) {
	f := newFixture(t, testenv.MemoryFolder)
	s := f.other().running(3, job.Settings{})
	takeUp := func(by *fixture) func() {
		unlock, err := by.TakeUp(f.ctx, s.batch)
		f.must(err)
		return unlock
	}
	s.release()
	die := takeUp(s.fixture)
	s = s.fixture.lease(s.batch, 3)
	s.finish(Succeeded)
	s.send(2)

	f.must(f.Recover(f.ctx))
	hosted, err := f.IsHosted(f.ctx, s.batch)
	f.equal("while its host lives", []any{takeUp(f) == nil, hosted, err, f.states(s.batch)}, []any{true, true, nil, "srp"})
	die()
	f.must(f.Recover(f.ctx))
	hosted, err = f.IsHosted(f.ctx, s.batch)
	f.equal("once it has died", []any{hosted, err, f.states(s.batch), f.history(s.batch, 2)[0].State}, []any{false, nil, "spp", Lost})
	f.equal("where work goes on", f.lease(s.batch, 3).lease.First, int64(2))
	f.sound()
}
