package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/wait"
)

// byBatch names each table whose rows belong to a batch, and its packed id.
var byBatch = [...][2]string{
	{"entries", "item"}, {"items", "id"}, {"memories", "item"}, {"files", "item"}, {"parked_calls", "item"}, {"events", "id"}, {"pilot_rows", "id"},
	{"round_rows", "id"}, {"agreements", "id"},
	{"followers", "item"}, {"claims", "batch"},
	{"corrections", "item"}, {"changes", "id"}, {"audits", "id"}, {"audit_rows", "id"}, {"postings", "term"},
}

// Delete removes a batch, and its dataset version unless another batch uses it
// or keepDataset is set. What the batch spent stays on the project's books.
func (s *Store) Delete(ctx context.Context, of *Batch, keepDataset bool) (droppedDataset bool, err error) {
	err = s.write(ctx, func(t *session) error {
		b := t.batch(of.Number)
		switch {
		case b == nil:
			return deleted(of)
		case b.State == job.Running:
			return problem.New(problem.IllegalTransition, "cannot delete batch %s, which is running; stop it first with: `tranche cancel %s`", b.ID, b.ID)
		case b.Books.Parked.Calls > 0:
			return problem.New(problem.IllegalTransition, "cannot delete batch %s while a provider holds calls of it; settle them first with: `tranche cancel %s --wait`", b.ID, b.ID)
		}
		p := t.project()
		t.abort(p, b)
		t.saveProject(p)
		t.exec("DELETE FROM batches WHERE number = $1", b.Number)
		t.exec("DELETE FROM submissions WHERE batch = $1", b.Number)
		droppedDataset = (!keepDataset || b.Kind.Rules().NeedsProgram) && len(t.batches("dataset = $1", b.Dataset)) == 0
		if droppedDataset {
			t.retireDataset(b.Dataset)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	return droppedDataset, s.freeSpace(ctx)
}

// DeleteDataset removes a version that no batch uses.
func (s *Store) DeleteDataset(ctx context.Context, d *Dataset) error {
	err := s.write(ctx, func(t *session) error {
		if users := t.batches("dataset = $1", d.Number); len(users) > 0 {
			return problem.New(problem.IllegalTransition, "cannot delete %s, which batch %s uses; delete that first", d.VersionID, users[0].ID)
		}
		t.retireDataset(d.Number)
		return nil
	})
	if err != nil {
		return err
	}
	return s.freeSpace(ctx)
}

// retireDataset makes a version look like an abandoned import.
func (s *session) retireDataset(number int64) {
	s.exec("UPDATE datasets SET ready = 0, version_id = NULL WHERE number = $1", number)
}

// freeSpace removes the rows of all that has been deleted, also by a command
// that was killed. A plan with no batch marks rows still to remove.
func (s *Store) freeSpace(ctx context.Context) error {
	var gone []int64
	err := s.read(ctx, func(r *session) error {
		for scan := range r.rows("SELECT batch FROM plans WHERE batch NOT IN (SELECT number FROM batches)") {
			gone = append(gone, 0)
			scan(&gone[len(gone)-1])
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, number := range gone {
		if err := s.purgeAnswers(ctx, number); err != nil {
			return err
		}
		if err := s.purgeEmbeddings(ctx, number); err != nil {
			return err
		}
		for _, owned := range byBatch {
			if err := s.purge(ctx, owned[0], owned[1], number); err != nil {
				return err
			}
		}
		err := s.write(ctx, func(t *session) error {
			t.exec("DELETE FROM plans WHERE batch = $1", number)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := s.dropAbandonedImports(ctx); err != nil {
		return err
	}
	return s.explain(s.db.shrink(ctx))
}

// purge deletes one owner's rows in short transactions.
func (s *Store) purge(ctx context.Context, table, id string, owner int64) (err error) {
	for more := true; more && err == nil; {
		err = s.write(ctx, func(t *session) error {
			var first int64
			where := fmt.Sprintf("FROM %s WHERE %s BETWEEN $1 AND $2", table, id)
			if more = t.row(fmt.Sprintf("SELECT %s %s ORDER BY %[1]s LIMIT 1", id, where), pack(owner, 0), pack(owner, lastRow))(&first); more {
				t.exec("DELETE "+where, first, min(first+5000, pack(owner, lastRow)))
			}
			return nil
		})
		if err == nil && !wait.For(ctx, commitGap) {
			err = ctx.Err()
		}
	}
	return err
}

// purgeAnswers takes a deleted batch out of the index of answers. That is ordered by
// hash, so it is searched a page at a time and outside the write lock.
func (s *Store) purgeAnswers(ctx context.Context, batch int64) (err error) {
	first, last, reset := pack(batch, 0), pack(batch, lastRow), false
	for after, read := int64(-1), scanRows; read == scanRows && err == nil; {
		from, found := after, 0
		err = s.read(ctx, func(r *session) error {
			r.row(`SELECT COALESCE(MAX(prefix), 0), COUNT(*), COUNT(*) FILTER (WHERE item BETWEEN $2 AND $3)
				FROM (SELECT prefix, item FROM answers WHERE prefix > $1 ORDER BY prefix LIMIT $4) AS page`, from, first, last, scanRows)(&after, &read, &found)
			return nil
		})
		if err != nil || found == 0 {
			continue
		}
		err = s.write(ctx, func(t *session) error {
			t.exec("DELETE FROM answers WHERE prefix > $1 AND prefix <= $2 AND item BETWEEN $3 AND $4", from, after, first, last)
			if !reset {
				// Its answers may have stood in front of other batches'.
				for _, other := range t.batches("1 = 1") {
					other.IndexedCalls = 0
					t.saveBatch(other)
				}
			}
			return nil
		})
		reset = true
		time.Sleep(commitGap)
	}
	return err
}

func (s *Store) purgeDataset(ctx context.Context, number int64) error {
	abandoned := false
	err := s.read(ctx, func(r *session) error {
		// The import may have finished since it was listed.
		abandoned = r.row("SELECT 1 FROM datasets WHERE number = $1 AND ready = 0", number)(new(int))
		return nil
	})
	if err != nil || !abandoned {
		return err
	}
	if err := s.purge(ctx, "dataset_rows", "id", number); err != nil {
		return err
	}
	return s.write(ctx, func(t *session) error {
		t.exec("DELETE FROM key_blocks WHERE dataset = $1", number)
		t.exec("DELETE FROM datasets WHERE number = $1", number)
		return nil
	})
}
