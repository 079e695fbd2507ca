package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func (f *fixture) backup() string {
	path := filepath.Join(testenv.MemoryFolder(f.t), "backup.db")
	f.must(f.Backup(f.ctx, path))
	return path
}

// restore closes the store, restores it, and opens it again.
func (f *fixture) restore(path string) (Restored, error) {
	f.must(f.Close())
	defer f.open()
	result, err := Restore(f.ctx, f.location, path)
	if result.Kept != "" {
		f.t.Cleanup(func() { removeDatabase(result.Kept) })
	}
	return result, err
}

func (f *fixture) restoredCopy() *fixture {
	twin := newFixture(f.t, f.newLocation)
	result, err := twin.restore(f.backup())
	f.equal("a restore into an empty store", []any{result, err}, []any{Restored{}, nil})
	twin.sound()
	return twin
}

// busyHost has the store's own process finish a batch's rows in the background, until wait returns.
func (f *fixture) busyHost(rows, goroutines int) (b *Batch, wait func()) {
	s := f.running(rows, job.Settings{})
	var working sync.WaitGroup
	for share := range slices.Chunk(f.all(s.batch, Filter{}), rows/goroutines) {
		working.Go(func() {
			for _, item := range share {
				j := f.Journal(s.batch, s.lease, item)
				call, err := j.Reserve(f.reservation())
				if err == nil {
					err = flight{j, call}.answer(Succeeded, "1")
				}
				f.equal("the host's error", err, nil)
			}
		})
	}
	return s.batch, working.Wait
}

func backupIsConsistent(f *fixture) {
	done := f.finished(Succeeded, job.Refused)
	stuck := f.running(3, job.Settings{})
	stuck.send(2)
	_, wait := f.busyHost(300, 4)
	defer wait()
	twin := f.restoredCopy()
	f.equal("a finished batch", twin.all(done, Filter{}), f.all(done, Filter{}))
	f.equal("its history", twin.history(done, 2), f.history(done, 2))
	f.equal("a call that was in flight", []any{twin.states(stuck.batch), twin.now(stuck.batch).Books}, []any{"ppp", Books{Unconfirmed: worstCase().billable()}})
	twin.lease(stuck.batch, 3).finish(Succeeded, Succeeded, Succeeded)
	f.equal("the copy and the original", []string{twin.states(stuck.batch), f.states(stuck.batch)}, []string{"sss", "prp"})
	twin.finished(Succeeded)
	twin.sound()
}

func restoreRefundsNothing(f *fixture) {
	early := f.finished(Succeeded)
	path, twin := f.backup(), f.restoredCopy()
	late := f.finished(Succeeded, Succeeded)
	spentIs := func(f *fixture, calls int) {
		f.Helper()
		f.equal("the project's spending", f.projectBooks().Spent(), times(calls, usualBill()))
	}

	result, err := f.restore(path)
	f.must(err)
	_, err = f.Reload(f.ctx, late)
	f.refused(err, problem.NotFound, "deleted")
	f.equal("a batch of the backup", f.states(early), "s")
	spentIs(f, 3)
	f.equal("numbers are not used again", f.ready(1, job.Settings{}).Number > late.Number, true)
	_, err = f.restore(result.Kept)
	f.must(err)
	f.equal("a batch of the store that was replaced", f.states(late), "ss")
	spentIs(f, 3)

	// What two stores share counts once, and what each spent since counts too.
	spentIs(twin, 1)
	twin.finished(Succeeded)
	for range 2 {
		_, err = f.restore(twin.backup())
		f.must(err)
		spentIs(f, 4)
	}
	s, r := f.running(1, job.Settings{}), f.reservation()
	r.ProjectBudget.ModelCalls = new(int64(4))
	_, err = s.journal(1).Reserve(r)
	f.equal("a call past the project's budget", err, ErrStopped)
}

func badBackupChangesNothing(f *fixture) {
	b := f.finished(Succeeded)
	whole, err := os.ReadFile(f.backup())
	f.must(err)
	f.sql("UPDATE items SET output = NULL")
	unsound, err := os.ReadFile(f.backup())
	f.must(err)
	f.sql("UPDATE items SET output = $1", []byte("2"))
	folder := f.t.TempDir()
	for name, content := range map[string][]byte{"empty": {}, "text": []byte("id,text\n"), "cut": whole[:len(whole)/2], "unsound": unsound, "missing": nil} {
		path := filepath.Join(folder, name)
		if content != nil {
			f.must(os.WriteFile(path, content, 0o600))
		}
		_, err := f.restore(path)
		f.refused(err, problem.InvalidData, path+" is not a backup")
	}
	f.equal("the output", string(f.itemAt(b, 1).Output), "2")
	f.refused(f.Backup(f.ctx, filepath.Join(folder, "no", "such.db")), problem.Output, "cannot write the backup")
}

func TestRestoreOfAFolder(t *testing.T) {
	f := newFixture(t, testenv.MemoryFolder)
	b := f.finished(Succeeded)
	path := f.backup()
	_, err := Restore(f.ctx, f.location, path)
	f.refused(err, problem.IllegalTransition, "is in use")

	f.must(f.Close())
	garbage := noise(8192)
	f.must(os.WriteFile(filepath.Join(f.location, databaseFile), garbage, 0o600))
	_, err = Open(f.ctx, f.location)
	f.refused(err, problem.Store, "tranche restore")
	result, err := Restore(f.ctx, f.location, path)
	f.must(err)
	kept, err := os.ReadFile(result.Kept)
	f.equal("the damaged store is kept", []any{result.Damaged, kept, err}, []any{true, garbage, nil})
	f.open()
	f.equal("the batch", f.states(b), "s")
}

func backupMovesThroughAFolder(f *fixture) {
	b, ours := f.finished(Succeeded, job.Refused), f.newLocation
	f.newLocation = testenv.MemoryFolder
	folder := f.restoredCopy()
	folder.newLocation = ours
	back := folder.restoredCopy()
	f.equal("after the round trip", []any{back.all(b, Filter{}), back.history(b, 1), back.projectBooks()}, []any{f.all(b, Filter{}), f.history(b, 1), f.projectBooks()})
}
