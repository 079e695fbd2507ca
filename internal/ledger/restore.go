package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/problem"
)

// Restored says what a restore did with the store that it replaced.
type Restored struct {
	// Kept is a file that holds the old store, or "" if that was empty.
	Kept string `json:"replaced_store"`
	// Damaged is set when the old store could not be read, so that what it spent
	// after the backup is missing from the project's books.
	Damaged bool `json:"replaced_store_was_damaged"`
}

// Restore replaces the store at location with a backup. The project's spending
// becomes the higher of the two, so that restoring refunds no budget.
func Restore(ctx context.Context, location, path string) (result Restored, err error) {
	backup, cleanUp, err := openBackup(ctx, path)
	if err != nil {
		return result, err
	}
	defer cleanUp()
	keepIn, keptName := ".", "tranche-replaced-"+time.Now().UTC().Format("20060102-150405")+"-"+NewUID()[:4]+".db"
	if !IsPostgres(location) {
		keepIn = location
	}
	kept, err := filepath.Abs(filepath.Join(keepIn, keptName))
	if err != nil {
		return result, problem.Default(problem.Output, err)
	}
	result, err = restoreInto(ctx, location, backup, kept)
	if IsPostgres(location) || !isDamage(err) {
		return result, err
	}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Rename(filepath.Join(location, databaseFile+suffix), kept+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return result, problem.New(problem.Store, "cannot move the damaged store aside: %w", err)
		}
	}
	_, err = restoreInto(ctx, location, backup, kept)
	return Restored{Kept: kept, Damaged: true}, err
}

func restoreInto(ctx context.Context, location string, backup *Store, kept string) (result Restored, err error) {
	s, err := Open(ctx, location)
	if err != nil {
		return result, err
	}
	defer s.Close()
	inUse := problem.New(problem.IllegalTransition, "the store %s is in use; stop every run, serve and worker on it, then restore", s.name)
	if db, ok := s.db.(*embedded); ok && !db.ownAlone() {
		return result, inUse
	}
	// A damaged file may give wrong rows without complaint, or stay damaged under new ones.
	faults, err := s.db.verify(ctx)
	if len(faults) > 0 {
		err = errDamaged
	}
	if err == nil {
		err = s.Recover(ctx)
	}
	if err != nil {
		return result, s.explain(err)
	}
	var empty bool
	err = s.read(ctx, func(r *session) error {
		if empty = !r.row("SELECT 1 FROM datasets")(new(int)); r.row("SELECT 1 FROM workers")(new(int)) {
			return inUse
		}
		return nil
	})
	if err != nil {
		return result, err
	}
	if !empty {
		if err := s.Backup(ctx, kept); err != nil {
			return result, err
		}
		result.Kept = kept
	}
	return result, s.replaceWith(ctx, backup, mergeSpending)
}

// mergeSpending keeps, for each store that either side knows, the most that it is known to have spent.
func mergeSpending(ours, copied *project) *project {
	known := map[string]Tally{}
	for _, p := range []*project{ours, copied} {
		note := func(uid string, spent Tally) {
			highest := known[uid]
			highest.combine(spent, func(a, b int64) int64 { return max(a, b) })
			known[uid] = highest
		}
		for uid, spent := range p.Inherited {
			note(uid, spent)
		}
		note(p.uid, p.Spent())
	}
	merged := &project{uid: ours.uid, Inherited: known, Books: Books{Used: known[ours.uid], Unconfirmed: ours.Unconfirmed, Parked: copied.Parked}}
	merged.Used.subtract(ours.Unconfirmed)
	delete(known, ours.uid)
	return merged
}

// openBackup opens a private copy, since opening may migrate it.
func openBackup(ctx context.Context, path string) (backup *Store, cleanUp func(), err error) {
	folder, err := os.MkdirTemp("", "tranche-restore-")
	if err != nil {
		return nil, nil, problem.Default(problem.Store, err)
	}
	cleanUp = func() {
		if backup != nil {
			_ = backup.Close()
		}
		_ = os.RemoveAll(folder)
	}
	private := filepath.Join(folder, filepath.Base(path))
	if err = copyDatabase(path, private); err == nil {
		backup, err = openFile(ctx, private, "")
	}
	var faults []string
	if err == nil {
		faults, err = backup.Check(ctx)
	}
	if err == nil && len(faults) > 0 {
		err = errors.New(strings.Join(faults, "; "))
	}
	if err != nil {
		cleanUp()
		if cause := errors.Unwrap(errors.Unwrap(err)); cause != nil {
			err = cause
		}
		return nil, nil, problem.New(problem.InvalidData, "%s is not a backup that can be restored, so nothing was changed: %s", path, strings.ReplaceAll(err.Error(), private, path))
	}
	return backup, cleanUp, nil
}
