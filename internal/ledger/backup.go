package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tranche/tranche/internal/problem"
)

// carried names the tables that a backup holds. Workers belong to a place, not to the record.
var carried = [...]string{
	"project", "datasets", "dataset_rows", "key_blocks", "batches", "plans", "events", "partitions",
	"items", "entries", "memories", "answers", "parked_calls", "submissions", "files", "pilot_rows", "round_rows", "agreements", "embeddings", "followers", "claims",
	"corrections", "changes", "audits", "audit_rows", "postings",
}

// Backup writes the store as it is at one moment to a SQLite file, which
// appears only once it is whole. Calls in flight are charged in it as after a crash.
// Each of additions may then write to the copy.
func (s *Store) Backup(ctx context.Context, path string, additions ...func(context.Context, *Store) error) (err error) {
	path, err = filepath.Abs(path)
	if err != nil {
		return problem.Default(problem.Output, err)
	}
	if holdsOtherData(path) {
		return problem.New(problem.Usage, "%s exists and is not a backup, so it is left alone; name another file", path)
	}
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".unfinished")
	removeDatabase(draft)
	defer removeDatabase(draft)
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return problem.New(problem.Output, "cannot write the backup %s: %w", path, errors.Unwrap(err))
	}
	backup, err := openFile(ctx, draft, "")
	if err != nil {
		return err
	}
	file := backup.db.(*embedded)
	// Without a write-ahead log the backup is one file, and its data is written once.
	file.readers.SetMaxIdleConns(0)
	if err = backup.explain(file.execWhenFree(ctx, "PRAGMA journal_mode = DELETE")); err == nil {
		err = backup.replaceWith(ctx, s, func(_, copied *project) *project { return copied })
	}
	if err == nil {
		// Additions are many small transactions, and the file is synced once, when it is whole.
		err = backup.explain(file.execWhenFree(ctx, "PRAGMA synchronous = OFF"))
	}
	for _, add := range additions {
		if err == nil {
			err = add(ctx, backup)
		}
	}
	if err = errors.Join(err, backup.Close()); err != nil {
		return err
	}
	return problem.Default(problem.Output, publish(draft, path))
}

func removeDatabase(path string) {
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		_ = os.Remove(path + suffix) // Most of these do not exist.
	}
}

// replaceWith makes s a copy of source in one transaction. books decides what
// the project's row becomes.
func (s *Store) replaceWith(ctx context.Context, source *Store, books func(ours, copied *project) *project) error {
	return s.write(ctx, func(t *session) error {
		ours := t.project()
		var lastNumber int64
		t.row("SELECT last_number FROM project")(&lastNumber)
		err := source.snapshot(ctx, func(r *session) error {
			for _, name := range carried {
				t.exec("DELETE FROM " + name)
				copyTable(r, t, name)
			}
			return nil
		})
		if err != nil || t.err != nil {
			return err
		}
		copied := t.project()
		for _, b := range t.batches("1 = 1") {
			t.abort(copied, b)
			b.Machine = ""
			t.saveBatch(b)
		}
		kept := books(ours, copied)
		t.saveProject(kept)
		t.exec("UPDATE project SET uid = $1", kept.uid)
		t.exec("UPDATE project SET last_number = $1 WHERE last_number < $1", lastNumber)
		return nil
	})
}

func copyTable(from, to *session, name string) {
	rows, err := from.q.query(from.ctx, "SELECT * FROM "+name)
	if err != nil {
		from.fail(err)
		return
	}
	defer rows.Close()
	into := &table{name: name, columns: rows.Names()}
	var values []any
	size := 0
	for to.err == nil && from.err == nil && rows.Next() {
		row, targets := make([]any, len(into.columns)), make([]any, len(into.columns))
		for i := range row {
			targets[i] = &row[i]
		}
		from.fail(rows.Scan(targets...))
		for _, value := range row {
			data, _ := value.([]byte)
			size += len(data) + 40
		}
		if values = append(values, row...); size > 2<<20 {
			to.insert(into, values...)
			values, size = nil, 0
		}
	}
	from.fail(rows.Err())
	to.insert(into, values...)
}
