package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func userActions() []job.Action {
	return []job.Action{job.Start, job.Pause, job.Resume, job.Cancel, job.Retry, job.Rewind, job.Configure}
}

// legalMoves is written out again here, so that a change to the real table shows.
func legalMoves(from job.State) map[job.Action]job.State {
	return map[job.State]map[job.Action]job.State{
		job.Ready:     {job.Start: job.Running, job.Cancel: job.Cancelled, job.Configure: job.Ready},
		job.Running:   {job.Pause: job.Paused, job.Cancel: job.Cancelled, job.Configure: job.Running},
		job.Paused:    {job.Resume: job.Running, job.Cancel: job.Cancelled, job.Retry: job.Paused, job.Rewind: job.Paused, job.Configure: job.Paused},
		job.Completed: {job.Retry: job.Paused, job.Rewind: job.Paused, job.Configure: job.Completed},
		job.Cancelled: {job.Retry: job.Paused, job.Rewind: job.Paused, job.Configure: job.Cancelled},
	}[from]
}

func commandsFollowTheTable(f *fixture) {
	ready := func() *Batch { return f.ready(1, job.Settings{}) }
	for state, reach := range map[job.State]func() *Batch{
		job.Ready:     ready,
		job.Running:   func() *Batch { return f.do(ready(), job.Start) },
		job.Paused:    func() *Batch { return f.do(f.do(ready(), job.Start), job.Pause) },
		job.Completed: func() *Batch { return f.finished(job.Refused) },
		job.Cancelled: func() *Batch { return f.do(ready(), job.Cancel) },
	} {
		for _, action := range userActions() {
			before := f.now(reach())
			c := Command{Action: action, ExpectedRevision: new(before.Revision - 1), Settings: job.Settings{Concurrency: new(3)}}
			_, err := f.Apply(f.ctx, before, c)
			f.refused(err, problem.StaleRevision, fmt.Sprint("at revision ", before.Revision))
			f.equal("a batch after a stale command", f.now(before), before)

			c.ExpectedRevision = &before.Revision
			_, err = f.Apply(f.ctx, before, c)
			after := f.now(before)
			if next, legal := legalMoves(state)[action]; legal {
				f.equal(fmt.Sprint(action, " from ", state), []any{err, after.State, after.Revision, after.Pause != nil, after.Settings.CallLimit()},
					[]any{nil, next, before.Revision + 1, next == job.Paused, 3})
			} else {
				f.refused(err, problem.IllegalTransition, "which is "+string(state))
				f.equal("a batch after an illegal command", after, before)
			}
		}
	}
}

func commandsAreRecorded(f *fixture) {
	s := f.running(3, job.Settings{Concurrency: new(2), MaxRetries: new(1)})
	s.finish(job.Refused)
	f.equal("the revision after progress", f.now(s.batch).Revision, int64(2))
	f.equal("the pause", *f.apply(s.batch, Command{Action: job.Pause, Reason: "lunch"}).Pause, job.Fault{Code: job.PausedByUser, Message: "lunch"})
	f.do(s.batch, job.Cancel)
	f.apply(s.batch, Command{Action: job.Retry, Settings: job.Settings{Concurrency: new(5)}})
	f.lease(f.do(s.batch, job.Resume), 3).finish(Succeeded, Succeeded, Succeeded)

	b := f.now(s.batch)
	events, err := f.History(f.ctx, b)
	f.must(err)
	var lines []string
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%d %s %s %q %d %t", e.Revision, e.Action, e.State, e.Reason, e.Items, e.Settings != nil))
	}
	f.equal("history", lines, []string{
		`1 create ready "" 0 true`, `2 start running "" 0 false`, `3 pause paused "lunch" 0 false`, `4 cancel cancelled "" 2 false`,
		`5 retry paused "" 3 true`, `6 resume running "" 0 false`, `7 complete completed "" 0 false`,
	})
	f.equal("settings", b.Settings, job.Settings{Concurrency: new(5), MaxRetries: new(1)})
	_, err = f.Create(f.ctx, Draft{ID: b.ID, Plan: &job.Plan{}})
	f.equal("an id that is taken", errors.Is(err, ErrExists), true)
	_, err = f.Batch(f.ctx, b.ID[1:])
	f.refused(err, problem.NotFound, fmt.Sprintf("did you mean %q", b.ID))
}

func oneRacingCommandWins(f *fixture) {
	processes := []*fixture{f, f, f.other(), f.other()}
	for range 15 {
		b := f.do(f.ready(2, job.Settings{}), job.Start)
		actions, errs := []job.Action{job.Pause, job.Cancel, job.Configure, job.Pause}, make([]error, len(processes))
		var racing sync.WaitGroup
		for i, process := range processes {
			racing.Go(func() {
				_, errs[i] = process.Apply(f.ctx, b, Command{Action: actions[i], ExpectedRevision: &b.Revision})
			})
		}
		racing.Wait()
		winner := slices.Index(errs, nil)
		if winner < 0 {
			f.Fatalf("no command won: %v", errs)
		}
		for _, err := range slices.Delete(errs, winner, winner+1) {
			f.refused(err, problem.StaleRevision, "nothing was changed")
		}
		after := f.now(b)
		f.equal("the batch", []any{after.State, after.Revision}, []any{legalMoves(job.Running)[actions[winner]], b.Revision + 1})
	}
}

func batchesPauseThemselves(f *fixture) {
	pauseOf := func(s *holder) string {
		if b := f.now(s.batch); b.Pause != nil {
			return b.Pause.Code
		}
		return ""
	}
	alike := slices.Repeat([]string{job.Refused}, failuresBeforePause)
	s := f.running(45, job.Settings{})
	s.finish(append([]string{job.InvalidRow}, alike...)...)
	f.equal("after 20 failures alike", pauseOf(s), job.PausedFailureRate)
	s.release()
	s = f.lease(f.do(s.batch, job.Resume), 45)
	s.finish(alike...)
	f.equal("after 20 more", pauseOf(s), "")

	for _, first := range []string{Succeeded, job.Timeout} {
		s = f.running(45, job.Settings{})
		s.finish(append([]string{first}, alike...)...)
		f.equal("after another outcome first", pauseOf(s), "")
	}

	s = f.running(3, job.Settings{ContinueOnError: new(false)})
	s.finish(Succeeded, job.Refused)
	f.equal("after a failure that stops", pauseOf(s), job.PausedItemFailed)

	s = f.running(3, job.Settings{})
	moved := f.do(s.batch, job.Configure)
	f.must(f.Halt(f.ctx, s.batch, job.Fault{Code: job.PausedAuth}))
	f.equal("after the fault of an earlier revision", pauseOf(s), "")
	f.must(f.Halt(f.ctx, moved, job.Fault{Code: job.PausedQuota}))
	f.equal("after a host's fault", []any{pauseOf(s), f.now(moved).Revision}, []any{job.PausedQuota, moved.Revision + 1})
}

func largePilotLeasesRanges(f *fixture) {
	var rows []int64
	for n := range int64(3 * minChosenPartitions) {
		rows = append(rows, 3*n+2)
	}
	b := f.apply(f.ready(300, job.Settings{}), Command{Action: job.Start, Pilot: rows})
	leased := func(s *holder) (rows []int64) {
		for _, item := range f.all(b, Filter{After: s.lease.First - 1, Through: s.lease.Last, Pilot: true}) {
			rows = append(rows, item.Number)
		}
		return rows
	}
	first, second := f.lease(b, 2), f.lease(b, 100)
	f.equal("the first two leases", [][]int64{leased(first), leased(second)}, [][]int64{{2, 5}, {8, 11, 14, 17}})
	f.must(first.send(2).answer(Succeeded, "1"))
	first.release()
	for last := int64(0); last < rows[len(rows)-1]; {
		last = f.lease(b, 100).lease.Last
	}
	again := f.lease(b, 100).lease
	f.equal("what was given back, short of the next lease", [2]int64{again.First, again.Last}, [2]int64{5, 5})
}

func pilotRunsOnlyItsRows(f *fixture) {
	b := f.apply(f.ready(6, job.Settings{}), Command{Action: job.Start, Pilot: []int64{2, 5}})
	for range 2 {
		s := f.lease(b, 100)
		s.finish(Succeeded)
		s.release()
	}
	lease, _, err := f.OpenPartition(f.ctx, b, 100, "")
	f.must(err)
	f.equal("after the pilot", []any{lease == nil, f.states(b), f.now(b).Pause.Code}, []any{true, "psppsp", job.PausedPilot})
	rest := f.lease(f.do(b, job.Resume), 100).lease
	f.equal("the next lease", []int64{rest.First, rest.Last}, []int64{1, 6})
}

func retryChoosesItems(f *fixture) {
	s := f.running(7, job.Settings{})
	s.finish(Succeeded, job.Refused, job.Timeout, job.Refused)
	s.send(5)
	b := f.do(s.batch, job.Cancel)
	f.equal("after a cancel", f.states(b), "sfffccc")

	_, err := f.Apply(f.ctx, b, Command{Action: job.Retry, Rows: []int64{2, 1}})
	f.refused(err, problem.IllegalTransition, "row 1")
	_, err = f.Apply(f.ctx, b, Command{Action: job.Retry, Rows: []int64{2, 8}})
	f.refused(err, problem.NotFound, "no row 8")
	_, err = f.Apply(f.ctx, b, Command{Action: job.Retry, ErrorCode: job.Truncated})
	f.refused(err, problem.NotFound, job.Truncated)
	f.equal("after refused retries", []any{f.states(b), f.now(b).Revision}, []any{"sfffccc", b.Revision})

	f.apply(b, Command{Action: job.Retry, ErrorCode: job.Timeout})
	f.equal("after a retry by code", f.states(b), "sfpfccc")
	f.apply(b, Command{Action: job.Retry, Rows: []int64{7, 2, 7}})
	f.equal("after a retry by row", f.states(b), "sppfccp")
	f.sound()
	f.do(b, job.Retry)
	f.equal("after a retry of all", f.states(b), "spppppp")

	item := f.itemAt(b, 2)
	f.equal("what a retry renews", []any{item.Fault == nil, item.Allowance, item.Retried, item.Redone}, []any{true, Tally{}, true, true})
	f.equal("what it keeps", []any{item.Attempts, item.Usage, len(f.history(b, 2)), f.now(b).Books.Used}, []any{int64(1), usualBill(), 1, times(4, usualBill())})
	f.equal("where work goes on", f.lease(f.do(b, job.Resume), 9).lease.First, int64(2))
}

func rewindRestoresAStep(f *fixture) {
	s := f.running(3, job.Settings{})
	for row, steps := range map[int64]int{1: 3, 2: 1} {
		j := s.journal(row)
		for step := range steps {
			j.Step, j.Item.Output, j.Item.Position.Step = int64(step), fmt.Appendf(nil, `{"step":%d}`, step), step+1
			j.Add(&Entry{Kind: StepEntry, State: Done, Usage: Tally{Time: 1}, Result: fmt.Appendf(nil, `{"output":%s,"snapshot":"files %d"}`, j.Item.Output, step)})
		}
		if j.Item.State = job.ItemRunning; steps == 3 {
			j.Item.State, j.Item.Position.Rewinds = job.ItemSucceeded, map[int]int{2: 1}
		}
		f.must(j.Commit())
	}
	b := f.do(s.batch, job.Pause)
	_, err := f.Apply(f.ctx, b, Command{Action: job.Rewind, Step: 2, Rows: []int64{1, 2}})
	f.refused(err, problem.IllegalTransition, "row 2")
	f.equal("after a refused rewind", f.states(b), "srp")

	f.apply(b, Command{Action: job.Rewind, Step: 2})
	item := f.itemAt(b, 1)
	f.equal("after a rewind", []any{f.states(b), string(item.Output), item.Position, item.Redone},
		[]any{"ppp", `{"step":1}`, Position{Step: 2, Since: 3, Snapshot: "files 1", Before: "files 1"}, true})
	f.equal("an item that had not come so far", f.itemAt(b, 2).Position, Position{Step: 1})
	f.equal("the old host's next write", s.journal(2).Commit(), ErrFenced)

	after := f.apply(b, Command{Action: job.Rewind, Rows: []int64{1}})
	item = f.itemAt(b, 1)
	f.equal("after a rewind to the start", []any{item.Output, item.Position}, []any{[]byte(nil), Position{Since: 3}})
	f.equal("history and spend", []any{len(f.history(b, 1)), after.Books}, []any{3, b.Books})
}
