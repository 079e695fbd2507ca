package ledger

import (
	"context"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// Batch is a batch's row at one moment.
type Batch struct {
	Number int64
	ID     string
	// UID tells this batch from any other with the same ID, in any store.
	UID         string
	Fingerprint string
	Dataset     int64
	State       job.State
	Status
}

// Status is the part of a batch that SQL never looks into.
type Status struct {
	Title            string       `json:"title,omitempty"`
	Kind             job.Kind     `json:"kind"`
	DatasetVersionID string       `json:"dataset_version_id,omitempty"`
	Models           []string     `json:"models,omitempty"`
	RunFolder        string       `json:"run_folder,omitempty"`
	CreatedAt        time.Time    `json:"created_at"`
	UpdatedAt        time.Time    `json:"updated_at"`
	Revision         int64        `json:"revision"`
	Pause            *job.Fault   `json:"pause,omitempty"`
	Settings         job.Settings `json:"settings,omitzero"`
	Counts           job.Counts   `json:"counts"`
	Books            Books        `json:"books,omitzero"`

	// NextRow is where the search for work starts. Every pending item before
	// it is in an open partition.
	NextRow int64 `json:"next_row"`
	// Epoch is that of the partition opened last.
	Epoch int64 `json:"epoch,omitempty"`
	// QueuedAt is the revision for which a cluster's waiting partitions were opened.
	QueuedAt int64 `json:"queued_at,omitempty"`
	// Aborts counts the commands that took all partitions from their hosts.
	Aborts int64 `json:"aborts,omitempty"`
	// RestCancelled says that items with no row of their own are cancelled, not pending.
	RestCancelled bool `json:"rest_cancelled,omitempty"`
	// Pilot is set while the batch is held to a sample of its rows.
	Pilot *Pilot `json:"pilot_rows,omitempty"`
	// Followers counts the items that wait on another's parked call.
	Followers int64 `json:"followers,omitempty"`
	// Rounds is set for a batch with agree.
	Rounds *Rounds `json:"rounds,omitempty"`
	// ToSkip describes the rows that will be skipped, or have been.
	ToSkip Skips `json:"to_skip,omitzero"`
	// Saved is what the answers that finished items took from other batches would have taken to ask for.
	Saved    Tally    `json:"saved,omitzero"`
	Reusable Reusable `json:"reusable,omitzero"`
	// ExportedNarrowly says that some file of its results may lack the columns that name their batch.
	ExportedNarrowly bool `json:"exported_narrowly,omitempty"`
	// UsedAt is when a run last found the batch completed.
	UsedAt time.Time `json:"used_at,omitzero"`
	// TookPlain counts the items whose answers came from plain calls, though their step packs.
	TookPlain int64 `json:"took_plain,omitempty"`
	// WorkedAt is when a host last worked on the batch, and Downtime lists the stretches in which it was running with none.
	WorkedAt time.Time `json:"worked_at,omitzero"`
	Downtime []stretch `json:"downtime,omitempty"`

	Sample forecast.Sample `json:"sample,omitzero"`
	Streak streak          `json:"streak,omitzero"`
	// IndexedCalls is how many calls had been made, and items reused, when the answers were last indexed for reuse.
	IndexedCalls int64 `json:"indexed_calls,omitempty"`
	// Exports notes, by path, the files that the batch was exported to. Read it through Exported.
	Exports map[string]string `json:"exports,omitempty"`
	// Declined is why a host could not run the batch, until one has or the batch changes.
	Declined string `json:"declined,omitempty"`
	// Machine is the only one that may run a batch with a workspace, once it has started.
	Machine string `json:"machine,omitempty"`
	// Home is the machine on which the batch was created, where its paths have their meaning.
	Home string `json:"home,omitempty"`
	// Attached says that the store holds all the files that rows attach.
	Attached bool `json:"attached,omitempty"`

	Observed Observed `json:"observed,omitzero"`
	Review   Review   `json:"review,omitzero"`
}

// Skips counts rows with nothing to ask, and the bytes that they would have put into prompts.
type Skips struct {
	Rows int64 `json:"rows"`
	Size int64 `json:"size"`
}

func (s *session) batches(where string, args ...any) []*Batch {
	return s.selectBatches(where+" ORDER BY number DESC", args...)
}

func (s *session) selectBatches(where string, args ...any) (found []*Batch) {
	for scan := range s.rows("SELECT number, batch_id, uid, fingerprint, dataset, state, status FROM batches WHERE "+where, args...) {
		b, status := &Batch{}, []byte(nil)
		scan(&b.Number, &b.ID, &b.UID, &b.Fingerprint, &b.Dataset, (*string)(&b.State), &status)
		s.decode(status, &b.Status)
		found = append(found, b)
	}
	return found
}

// batch returns the batch with this number, or nil if it was deleted.
func (s *session) batch(number int64) *Batch {
	if found := s.selectBatches("number = $1", number); len(found) > 0 && s.err == nil {
		return found[0]
	}
	return nil
}

func (s *session) saveBatch(b *Batch) {
	s.later("UPDATE batches SET state = $2, status = $3 WHERE number = $1", b.Number, string(b.State), s.encode(&b.Status))
}

// isPlainID keeps text that Postgres would refuse out of queries.
func isPlainID(id string) bool {
	return !strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' })
}

func (s *session) batchByID(id string) (*Batch, error) {
	if isPlainID(id) {
		if found := s.batches("batch_id = $1", id); len(found) > 0 {
			return found[0], nil
		}
	}
	var ids []string
	for scan := range s.rows("SELECT batch_id FROM batches ORDER BY number DESC LIMIT 1000") {
		ids = append(ids, "")
		scan(&ids[len(ids)-1])
	}
	if nearest := text.Nearest(id, ids); nearest != "" {
		return nil, problem.New(problem.NotFound, "there is no batch %q in this store; did you mean %q?", id, nearest)
	}
	return nil, problem.New(problem.NotFound, "there is no batch %q in this store; see them with: `tranche list`", id)
}

// Batch finds a batch by its id.
func (s *Store) Batch(ctx context.Context, id string) (b *Batch, err error) {
	err = s.read(ctx, func(r *session) (err error) {
		b, err = r.batchByID(id)
		return err
	})
	return b, err
}

// Batches lists all batches, newest first.
func (s *Store) Batches(ctx context.Context) ([]*Batch, error) { return s.findBatches(ctx, "1 = 1") }

// RunningBatches lists the batches that a host may take up, newest first.
func (s *Store) RunningBatches(ctx context.Context) ([]*Batch, error) {
	return s.findBatches(ctx, "state = $1", string(job.Running))
}

// BatchesLike lists the batches with this fingerprint, newest first.
func (s *Store) BatchesLike(ctx context.Context, fingerprint string) ([]*Batch, error) {
	return s.findBatches(ctx, "fingerprint = $1", fingerprint)
}

// Reload returns the batch as it is now.
func (s *Store) Reload(ctx context.Context, b *Batch) (*Batch, error) {
	found, err := s.findBatches(ctx, "number = $1 AND uid = $2", b.Number, b.UID)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, deleted(b)
	}
	return found[0], nil
}

func deleted(b *Batch) error { return problem.New(problem.NotFound, "batch %s has been deleted", b.ID) }

func (s *Store) findBatches(ctx context.Context, where string, args ...any) (found []*Batch, err error) {
	err = s.read(ctx, func(r *session) error {
		found = r.batches(where, args...)
		return nil
	})
	return found, err
}

// change runs work on the batch and the project in one transaction, and saves both.
func (s *Store) change(ctx context.Context, of *Batch, work func(t *session, p *project, b *Batch) error) (b *Batch, err error) {
	var parked int64
	err = s.write(ctx, func(t *session) error {
		if b = t.batch(of.Number); b == nil || b.UID != of.UID {
			return deleted(of)
		}
		p := t.project()
		parked = b.Books.Parked.Calls
		if err := work(t, p, b); err != nil {
			return err
		}
		t.saveBatch(b)
		t.saveProject(p)
		return nil
	})
	if err == nil && parked > 0 && b.Books.Parked.Calls == 0 && !s.IsCluster() {
		// Parked requests can be many times the size of all else. Postgres vacuums them by itself.
		_ = s.db.shrink(ctx) // The change holds, and pages that stay free are used again.
	}
	return b, err
}
