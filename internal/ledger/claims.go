package ledger

import (
	"context"

	"github.com/tranche/tranche/internal/spec/job"
)

// Claim names the item that asks a prompt for all of a batch's items that have it.
type Claim struct {
	// Row is 0 if there is none. Thread is that of its conversation.
	Row, Thread int64
	// Item and History, from that thread on, are read only for another item's claim.
	Item    *Item
	History []*Entry
}

type claimRequest struct {
	prompt []byte
	over   Claim
}

// Claimant returns the claim on the prompt with this key.
func (j *Journal) Claimant(ctx context.Context, prompt []byte) (claim Claim, err error) {
	err = j.store.read(ctx, func(r *session) error {
		found := r.row("SELECT asker, thread FROM claims WHERE batch = $1 AND prompt = $2", pack(j.batch.Number, 0), prompt)(&claim.Row, &claim.Thread)
		if found && claim.Row != j.Item.Number {
			// The item is read first, so that the history holds all that led to its state.
			claim.Item = r.item(j.batch, claim.Row)
			claim.History = r.entries(j.batch, claim.Row, claim.Thread)
		}
		return nil
	})
	return claim, err
}

// Claim commits the item as running, and makes it the one that asks a prompt, unless the claim is no longer the one given.
func (j *Journal) Claim(prompt []byte, over Claim) error {
	j.claim, j.Item.State = &claimRequest{prompt, over}, job.ItemRunning
	defer func() { j.claim = nil }()
	return j.Commit()
}

func (s *session) claim(b *Batch, j *Journal) {
	s.later(`INSERT INTO claims VALUES ($1, $2, $3, $4) ON CONFLICT (batch, prompt)
		DO UPDATE SET asker = $3, thread = $4 WHERE claims.asker = $5 AND claims.thread = $6`,
		pack(b.Number, 0), j.claim.prompt, j.Item.Number, j.Thread, j.claim.over.Row, j.claim.over.Thread)
}

// Follow has the item wait until a row's parked call is settled. Its error is
// ErrParked if all went well, and ErrWithdrawn if that row no longer waits.
func (j *Journal) Follow(row int64) error {
	before := j.Item.State
	j.follows, j.Item.State = row, job.ItemWaiting
	err := j.Commit()
	if j.follows = 0; err != nil {
		j.Item.State = before
		return err
	}
	return ErrParked
}

func (g *group) follow(b *Batch, j *Journal) error {
	// A twin is not followed, since only the settling of a call releases followers.
	if !g.t.row("SELECT 1 FROM entries WHERE item = $1 AND state = 'parked'", pack(b.Number, j.follows))(new(int)) {
		return ErrWithdrawn
	}
	g.addFollower(b, j.Item.Number, j.follows, twinSeq)
	return nil
}
