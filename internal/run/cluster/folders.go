package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/engine"
	"github.com/tranche/tranche/internal/wait"
)

// folderLock admits one of a machine's processes to a batch's workspace and summary.
// A lease cannot: it does not keep a frozen process from writing files when it wakes.
type folderLock struct {
	folder string
	held   *flock.Flock
}

func (l *folderLock) try() (held bool, err error) {
	if l.held != nil {
		return true, nil
	}
	lock := flock.New(filepath.Join(l.folder, ledger.WorkLock))
	if err = os.MkdirAll(l.folder, 0o700); err == nil {
		held, err = lock.TryLock()
	}
	if err != nil {
		return false, problem.New(problem.Output, "this machine's work folder cannot be written: %w; make it writable, or on Linux set XDG_CACHE_HOME to a folder that is", err)
	}
	if held {
		l.held = lock
	}
	return held, nil
}

func (l *folderLock) unlock() {
	if l.held != nil {
		_ = l.held.Close() // The lock ends with the process at the latest.
		l.held = nil
	}
}

// takeWorkspace makes the worker the only member of a batch with a workspace, unless another is.
func (m *member) takeWorkspace(ctx context.Context, standing ledger.Standing) (ours bool, err error) {
	const frozen = "a process on the batch's machine has its workspace open and does not answer; wake it or end it"
	if len(standing.Members) > 0 && !m.isMember(standing) {
		m.Observer.Waiting("following another host, which has this batch's workspace")
		return false, nil
	}
	if err := standing.CheckMachine(); err != nil {
		return false, err
	}
	if ours, err = m.folders.try(); err != nil {
		return false, err
	}
	if !ours {
		m.Observer.Waiting("another process on this machine has this batch's workspace open")
		if standing.Machine != "" && standing.Declined != frozen {
			err = m.store.Decline(ctx, standing.Batch, frozen)
		}
		return false, errors.Join(err, m.resign(ctx))
	}
	if err = m.enlist(ctx, 0, true); errors.Is(err, ledger.ErrTaken) {
		m.folders.unlock()
		return false, m.resign(ctx)
	}
	return err == nil, err
}

// conclude clears what a crash left of the workspace on this machine, and on
// the batch's home it completes the run folder with what others have stored.
func (m *member) conclude(ctx context.Context) error {
	calm := context.WithoutCancel(ctx)
	b, err := m.store.Reload(calm, m.of)
	if err != nil || !m.alone && (b.RunFolder == "" || !b.IsAtHome()) {
		return err
	}
	// Whoever has the lock is doing the same, and is waited for unless it is frozen.
	waiting, cancel := context.WithTimeout(ctx, m.store.LeaseTime())
	defer cancel()
	for {
		held, err := m.folders.try()
		if held {
			break
		}
		if err != nil || !wait.For(waiting, tick/4) {
			return err
		}
	}
	if !b.IsAtHome() {
		b.RunFolder = ""
	} else if err := engine.GatherRunFolder(ctx, m.store, b); err != nil && ctx.Err() == nil {
		return err
	}
	return engine.Conclude(calm, m.Env, b)
}
