package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/wait"
)

const (
	firstTwinPoll, maxTwinPoll = 4 * time.Millisecond, 500 * time.Millisecond
	// claimGrace is how long a claim outlasts its item's host, since the item may be about to go on with a reply that it has.
	claimGrace = time.Second
)

// twins lets one item at a time deal with each prompt, so that the others need not watch the store.
// Which of them asks it is decided there, for all hosts and runs.
type twins struct {
	mu    sync.Mutex
	locks map[string]*promptLock
}

type promptLock struct {
	held chan struct{}
	// rows are those that hold it or wait for it.
	rows map[int64]bool
	// ended is how the prompt's conversation ended, once that is known.
	ended *ledger.Entry
}

// AllowDedupe makes items with the same prompt take the answer that the first of them gets.
func (a *Agent) AllowDedupe() {
	if a.Tools == nil {
		a.twins = &twins{locks: map[string]*promptLock{}}
	}
}

func (t *twins) lock(stop context.Context, key string, row int64, enter func(Stage)) (l *promptLock, unlock func(), err error) {
	t.mu.Lock()
	if l = t.locks[key]; l == nil {
		l = &promptLock{held: make(chan struct{}, 1), rows: map[int64]bool{}}
		t.locks[key] = l
	}
	l.rows[row] = true
	t.mu.Unlock()
	leave := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if delete(l.rows, row); len(l.rows) == 0 {
			delete(t.locks, key)
		}
	}
	// The row leaves first, or the next holder might think that it still waits, and take its claim.
	unlock = func() { leave(); <-l.held }
	select {
	case l.held <- struct{}{}:
		return l, unlock, nil
	default:
	}
	enter(Resting)
	defer enter(Coming)
	select {
	case l.held <- struct{}{}:
		return l, unlock, nil
	case <-stop.Done():
		leave()
		return nil, nil, ledger.ErrStopped
	}
}

func (t *twins) waits(l *promptLock, row int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return l.rows[row]
}

// awaitTwin ends the conversation as another item's with the same prompt did, or else makes this item the one that asks it.
func (c *conversation) awaitTwin(ctx context.Context) (ended bool, err error) {
	if c.twins == nil || c.endClaim != nil || c.Failures+c.Turns > 0 || c.Unjudged != nil {
		return false, nil
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %x %s", c.Journal.Step, c.Round, c.digests, c.Question.Text))
	key := sum[:20]
	l, unlock, err := c.twins.lock(c.Stop, string(key), c.Journal.Item.Number, c.enter)
	if err != nil {
		return false, err
	}
	if l.ended == nil {
		if l.ended, err = c.claim(ctx, key, l); l.ended == nil && err == nil {
			c.endClaim = unlock
			return false, nil
		}
	}
	end := l.ended
	if unlock(); err != nil {
		return false, err
	}
	if end.Outcome != ledger.Succeeded {
		c.Journal.EndAttempt(end.Outcome, end.Message)
		return true, &job.Fault{Code: end.Outcome, Message: end.Message}
	}
	answer := ledger.AnswerOf(end)
	if c.Prompt.Ground(answer.Value, c.Row) != nil {
		c.endClaim = func() {} // The twin has quoted a text that this row lacks, so this one is asked too.
		return false, nil
	}
	return true, c.take(answer, end.Model, nil)
}

// claim returns the entry that ended another item's conversation about a prompt, or nil once the claim is this item's.
func (c *conversation) claim(ctx context.Context, key []byte, l *promptLock) (*ledger.Entry, error) {
	for began, pause := time.Now(), firstTwinPoll; ; {
		claim, err := c.Journal.Claimant(ctx, key)
		// An item's claim from before a retry points at its old failure, so it is made anew.
		if err != nil || claim.Row == c.Journal.Item.Number && claim.Thread == c.Journal.Thread {
			return nil, err
		}
		end, state := endOf(claim)
		switch {
		case end != nil:
			return end, nil
		case state == job.ItemWaiting:
			if err = c.Journal.Follow(claim.Row); errors.Is(err, ledger.ErrWithdrawn) {
				err = nil // It has just been settled.
			}
		case c.twins.waits(l, claim.Row):
			// It claimed the prompt in an earlier run, and now waits for this item.
			err = c.Journal.Claim(key, claim)
		case state == job.ItemRunning || state == job.ItemPending && time.Since(began) < claimGrace:
			// A pending item's claim is about to pass to this one, which will then join a pack.
			if state == job.ItemRunning {
				c.enter(Resting)
			}
			if !wait.For(c.Stop, pause) {
				err = ledger.ErrStopped
			}
			c.enter(Coming)
			pause = min(2*pause, maxTwinPoll)
		default:
			err = c.Journal.Claim(key, claim)
		}
		if err != nil {
			return nil, err
		}
	}
}

// endOf returns the entry that ended a claimant's conversation. If there is none, it
// returns the claimant's state for as long as it is at that conversation.
func endOf(claim ledger.Claim) (end *ledger.Entry, state job.ItemState) {
	if claim.Item == nil {
		return nil, ""
	}
	name, failed := "", claim.Item.State == job.ItemFailed
	for _, e := range claim.History {
		switch {
		case e.Thread != claim.Thread:
		case e.Kind == ledger.StepEntry:
			failed = e.State == ledger.Failed
		case e.Outcome != "":
			end = e
			fallthrough
		default:
			name = cmp.Or(e.Model, name)
		}
	}
	switch {
	case end != nil && end.Outcome == ledger.Succeeded:
		end.Model = name
		return end, ""
	case claim.Item.Position.Since == claim.Thread:
		return nil, claim.Item.State
	case end != nil && failed && end.Outcome != job.ItemBudget:
		end.Message = fmt.Sprintf("%s (row %d, which has the same prompt, was asked)", end.Message, claim.Row)
		return end, ""
	}
	return nil, ""
}
