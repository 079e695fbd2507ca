package engine

import (
	"context"
	"maps"

	"github.com/tranche/tranche/internal/ledger"
)

// An interrupted step of Go code runs again from its start, but its finished tool calls do not. So
// the code gets the files that it first found, and each conversation brings back what its tools left.

func (t *Task) replay() *ledger.Replay {
	if position := t.Item.Position; t.Space != nil && position.Replay != nil && position.Replay.Since == position.Since {
		return position.Replay
	}
	return nil
}

// noteForReplay records the snapshot that a conversation has just taken, in place of the one before.
func (t *Task) noteForReplay(before string) {
	position := &t.Item.Position
	if !t.run.batch.Kind.Rules().NeedsProgram || position.Snapshot == "" {
		return
	}
	noted := &ledger.Replay{Since: position.Since, Start: before, Left: map[int64]string{}}
	if old := t.replay(); old != nil {
		noted.Start, noted.Left = old.Start, maps.Clone(old.Left)
	}
	noted.Left[t.journal.Thread], position.Replay = position.Snapshot, noted
}

func (t *Task) replayStart(ctx context.Context) error {
	if replay := t.replay(); replay != nil {
		return t.Space.Restore(ctx, replay.Start)
	}
	return nil
}

func (t *Task) replayThread(ctx context.Context) error {
	if replay := t.replay(); replay != nil && replay.Left[t.journal.Thread] != "" {
		return t.Space.Restore(ctx, replay.Left[t.journal.Thread])
	}
	return nil
}
