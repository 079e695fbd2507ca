package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
)

var (
	// ErrFenced means that the item is no longer this host's. Only the cost of
	// its call in flight was recorded.
	ErrFenced = errors.New("the item was taken from this host")
	// ErrStopped means that no call may be sent now. The item is to be put back.
	ErrStopped = errors.New("the batch has stopped")
	// ErrWithdrawn means that a call was no longer wanted when its turn came. Nothing was committed.
	ErrWithdrawn = errors.New("the reservation was withdrawn")
)

// Journal collects the changes to one running item and commits them together,
// in a transaction that it shares with other items. One goroutine uses it.
type Journal struct {
	// Item is changed in place by its host.
	Item *Item
	// Step and Thread are copied into each new entry.
	Step, Thread int64
	// Size is how much of the row goes into prompts, for forecasts.
	Size int
	// Committed, if set, is shown each entry once it is durable.
	Committed func(*Entry)

	store *Store
	batch *Batch
	lease Lease
	// storedState and storedReused are what the batch's counts hold for the item.
	storedState  job.ItemState
	storedReused bool
	staged       []*Entry
	// inFlight is the call as it was reserved, until its settlement has committed.
	inFlight *Entry
	memories []any
	// calledLive says that a call has been sent, and so paid for in full.
	calledLive bool

	// These pass between the item's goroutine and the writer.
	request *Reservation
	// others are committed with it, or not at all.
	others Pack
	claim  *claimRequest
	// follows is the row on whose parked call the item is to wait.
	follows int64
	granted Entry
	result  error
	done    chan struct{}
}

// Journal starts recording an item of a leased partition.
func (s *Store) Journal(b *Batch, lease Lease, item *Item) *Journal {
	return &Journal{Item: item, store: s, batch: b, lease: lease, storedState: item.State, storedReused: item.Reused, done: make(chan struct{}, 1)}
}

// History returns the item's committed entries from the one numbered since.
func (j *Journal) History(ctx context.Context, since int64) ([]*Entry, error) {
	if j.Item.Entries-int64(len(j.staged)) <= since {
		return nil, nil
	}
	return j.store.Entries(ctx, j.batch, j.Item.Number, since)
}

func (j *Journal) number(e *Entry) {
	e.Seq, e.Step, e.Thread, e.Attempt = j.Item.Entries, j.Step, j.Thread, j.Item.Attempts+1
	if e.Started.IsZero() {
		e.Started = time.Now()
	}
}

// Add stages a new entry.
func (j *Journal) Add(e *Entry) {
	j.number(e)
	j.Item.Entries++
	j.Settle(e)
}

// Settle stages the end of the call that Reserve returned.
func (j *Journal) Settle(e *Entry) {
	j.Item.Usage.Add(e.Usage)
	j.staged = append(j.staged, e)
}

// Settling says whether a call's end is staged. It should not wait long for its commit.
func (j *Journal) Settling() bool { return j.inFlight != nil }

// EndAttempt records how the present attempt ended, and returns the entry that says so.
func (j *Journal) EndAttempt(outcome, message string) *Entry {
	if n := len(j.staged); n == 0 || j.staged[n-1].Outcome != "" || j.staged[n-1].Kind != CallEntry && j.staged[n-1].Kind != StepEntry {
		j.Add(&Entry{Kind: NoteEntry})
	}
	last := j.staged[len(j.staged)-1]
	last.Outcome, last.Message = outcome, message
	j.Item.Attempts++
	return last
}

// Commit makes all that is staged durable, with the item as it now stands.
func (j *Journal) Commit() error { return j.submit(nil, nil) }

// CommitSettlement commits if a call's end is staged. It goes before any wait, so that
// what was paid for is durable and its reservation holds up no other.
func (j *Journal) CommitSettlement() error {
	if j.Settling() {
		return j.Commit()
	}
	return nil
}

// Suspend puts back an item that its host will not go on with for now.
func (j *Journal) Suspend() error {
	if j.storedState == job.ItemPending && len(j.staged) == 0 {
		return nil
	}
	j.Item.State = job.ItemPending
	return j.Commit()
}

// Reservation asks for leave to make one call.
type Reservation struct {
	// Stop ends the wait for room in a budget.
	Stop  context.Context
	Model string
	// Worst gives the call's worst case, with its output cap lowered as far towards maxOutput as it can go.
	Worst func(maxOutput int64) Tally
	// MinTime is the shortest time that is worth starting the call with.
	MinTime        time.Duration
	Closing, Probe bool
	ProjectBudget  job.Budget
	// Profile's Limits are held over all hosts; ExpectedTokens is charged against them.
	Profile             string
	Limits              config.Limits
	ExpectedTokens      int64
	CacheReadsUnmetered bool
	// Park is the request, if it is to wait for a provider's batch, and ReuseKey that of a valid answer to it.
	Park, ReuseKey []byte
	// Pack, if set, holds the items that the call serves, this one first.
	Pack Pack
	// Wanted, if set, is asked whether the call is still to be made. It must return at once.
	Wanted func() bool
	// Waiting is told why the call is held back. It must return at once.
	Waiting func(reason string)
}

// Reserve waits until a call's worst case fits every budget, and commits the
// reservation with all that is staged. The entry's Reserved.Time and Output may be less
// than was asked for. If the call can never fit, the batch pauses and the error
// is ErrStopped. A call to be parked does not wait: its error is then ErrNoRoom.
func (j *Journal) Reserve(r *Reservation) (*Entry, error) {
	if err := j.submit(r, r.parkMembers()); err != nil {
		return nil, err
	}
	call := j.granted
	return &call, nil
}

func (j *Journal) submit(r *Reservation, others Pack) error {
	if j.storedState == job.ItemWaiting {
		return ErrParked
	}
	j.request, j.others = r, others
	for _, m := range others {
		m.request = r
	}
	err := j.store.writer.commit(j)
	j.others = nil
	for _, m := range others {
		// As for j itself, a commit that failed may hold all the same.
		if m.result = err; err == nil {
			m.committed()
		}
	}
	if err == nil {
		j.committed()
	}
	return err
}

// committed brings the journal up to date with what the store now has.
func (j *Journal) committed() {
	r := j.request
	if j.Committed != nil {
		for _, e := range j.staged {
			j.Committed(e)
		}
		if r != nil {
			j.Committed(&j.granted)
		}
	}
	clear(j.staged)
	j.staged, j.memories, j.inFlight = j.staged[:0], nil, nil
	if r != nil {
		*j.Item = j.reserving()
		j.inFlight, j.calledLive = &j.granted, j.calledLive || r.Park == nil
	}
	j.storedState, j.storedReused = j.Item.State, j.Item.Reused
}

// reserving returns the item as it is once its reservation is granted.
func (j *Journal) reserving() Item {
	item := *j.Item
	item.Entries++
	item.State, item.Model = job.ItemRunning, j.request.Model
	if j.request.Park != nil {
		item.State = job.ItemWaiting
	}
	return item
}

var upsertMemories = upsert("memories", 2, "item", "name", "value")

// memoryKey is hashed because Postgres limits the size of an index's keys.
func (j *Journal) memoryKey(shared bool, name string) (int64, []byte) {
	sum := sha256.Sum256([]byte(name))
	if shared {
		return pack(j.batch.Number, 0), sum[:]
	}
	return pack(j.batch.Number, j.Item.Number), sum[:]
}

// Remember stages a value in the item's memory, or in the one its batch shares.
func (j *Journal) Remember(shared bool, name, value string) {
	owner, key := j.memoryKey(shared, name)
	j.memories = append(j.memories, owner, key, bytesOf(value))
}

// Recall reads what Remember has committed.
func (j *Journal) Recall(ctx context.Context, shared bool, name string) (value string, found bool, err error) {
	owner, key := j.memoryKey(shared, name)
	var data []byte
	err = j.store.read(ctx, func(r *session) error {
		found = r.row("SELECT value FROM memories WHERE item = $1 AND name = $2", owner, key)(&data)
		return nil
	})
	return string(data), found, err
}

// settlement returns the staged end of the call in flight, or nil.
func (j *Journal) settlement() *Entry {
	if j.inFlight == nil {
		return nil
	}
	if at := slices.IndexFunc(j.staged, func(e *Entry) bool { return e.Seq == j.inFlight.Seq }); at >= 0 {
		return j.staged[at]
	}
	return nil
}
