package ledger

import (
	"context"
	"iter"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

var newRows = &table{name: "dataset_rows", columns: []string{"id", "line", "item_key", "identity", "invalid", "data"}}

func rowValues(values []any, dataset int64, row job.Row) []any {
	return append(values, pack(dataset, row.Number), row.Line, row.Key[:], row.ID, bytesOf(row.Invalid), row.Data)
}

// Import stores a dataset version unless it is there already, and returns the
// stored one. It writes in short transactions, so that hosts are not held up,
// and the version exists only once the last has committed.
func (s *Store) Import(ctx context.Context, d Dataset, rows iter.Seq2[job.Row, error], keys iter.Seq2[extsort.Pair, error]) (*Dataset, error) {
	if err := s.dropAbandonedImports(ctx); err != nil {
		return nil, err
	}
	unlock, err := s.lock(ctx, d.VersionID)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if stored, err := s.Dataset(ctx, d.VersionID); err == nil {
		return stored, s.retype(ctx, stored, d.Columns)
	} else if problem.CodeOf(err) != problem.NotFound {
		return nil, err
	}
	err = s.write(ctx, func(t *session) error {
		d.Number, d.CreatedAt = t.nextNumber(), t.now.UTC()
		// An import of this version may have died while this one waited for the lock.
		t.exec("UPDATE datasets SET version_id = NULL WHERE version_id = $1", d.VersionID)
		t.exec("INSERT INTO datasets VALUES ($1, $2, 0, $3)", d.Number, d.VersionID, t.encode(d))
		return nil
	})
	if err != nil {
		return nil, err
	}
	bulk := bulkInsert{ctx: ctx, store: s, into: newRows}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		bulk.values = rowValues(bulk.values, d.Number, row)
		if err := bulk.added(len(row.Data) + 100); err != nil {
			return nil, err
		}
	}
	if err := bulk.flush(); err != nil {
		return nil, err
	}
	if err := s.importKeys(ctx, d.Number, keys); err != nil {
		return nil, err
	}
	return &d, s.write(ctx, func(t *session) error {
		t.exec("UPDATE datasets SET ready = 1 WHERE number = $1", d.Number)
		return nil
	})
}

// retype gives a version the types that its latest source declares, since they are no part of its id.
func (s *Store) retype(ctx context.Context, d *Dataset, columns []job.Column) error {
	changed := false
	for i, c := range columns {
		if i < len(d.Columns) && c.Logical != "" && c.Logical != d.Columns[i].Logical {
			d.Columns[i].Logical, changed = c.Logical, true
		}
	}
	if !changed {
		return nil
	}
	return s.write(ctx, func(t *session) error {
		t.exec("UPDATE datasets SET details = $2 WHERE number = $1", d.Number, t.encode(d))
		return nil
	})
}

// bulkInsert writes any number of rows in transactions of a bounded size.
type bulkInsert struct {
	ctx    context.Context
	store  *Store
	into   *table
	values []any
	bytes  int
}

// added notes that a row of about this size was appended to values.
func (b *bulkInsert) added(size int) error {
	if b.bytes += size; b.bytes < 2<<20 {
		return nil
	}
	return b.flush()
}

func (b *bulkInsert) flush() error {
	err := b.store.write(b.ctx, func(t *session) error {
		t.insert(b.into, b.values...)
		return nil
	})
	clear(b.values)
	b.values, b.bytes = b.values[:0], 0
	return err
}

// dropAbandonedImports frees the rows of imports that failed or were killed.
func (s *Store) dropAbandonedImports(ctx context.Context) error {
	unfinished := map[int64]string{}
	err := s.read(ctx, func(r *session) error {
		for scan := range r.rows("SELECT number, COALESCE(version_id, 'abandoned') FROM datasets WHERE ready = 0") {
			var number int64
			var version string
			scan(&number, &version)
			unfinished[number] = version
		}
		return nil
	})
	for number, version := range unfinished {
		var unlock func()
		if err == nil {
			unlock, err = s.db.tryLock(ctx, version)
		}
		if unlock != nil {
			err = s.purgeDataset(ctx, number)
			unlock()
		}
	}
	return s.explain(err)
}
