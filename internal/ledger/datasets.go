package ledger

import (
	"context"
	"iter"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// Dataset is an immutable imported table, or a library batch's own list of records.
type Dataset struct {
	Number int64 `json:"-"`
	// VersionID is "" for a library batch's records.
	VersionID     string         `json:"dataset_version_id"`
	DatasetID     string         `json:"dataset_id"`
	Name          string         `json:"name"`
	Source        string         `json:"source"`
	Format        string         `json:"format"`
	Detected      string         `json:"detected"`
	IdentityField string         `json:"identity_field"`
	Rows          int64          `json:"rows"`
	InvalidRows   int64          `json:"invalid_rows"`
	Columns       []job.Column   `json:"schema"`
	Errors        []job.RowError `json:"errors"`
	CreatedAt     time.Time      `json:"created_at"`
}

// ColumnNames lists the columns in order.
func (d *Dataset) ColumnNames() []string {
	names := make([]string, len(d.Columns))
	for i, column := range d.Columns {
		names[i] = column.Name
	}
	return names
}

func (s *session) datasets(where string, args ...any) (found []*Dataset) {
	for scan := range s.rows("SELECT number, details FROM datasets WHERE ready = 1 AND "+where+" ORDER BY number DESC", args...) {
		d, details := &Dataset{}, []byte(nil)
		scan(&d.Number, &details)
		s.decode(details, d)
		found = append(found, d)
	}
	return found
}

// Datasets lists the versions, newest first.
func (s *Store) Datasets(ctx context.Context) (all []*Dataset, err error) {
	err = s.read(ctx, func(r *session) error {
		all = r.datasets("version_id IS NOT NULL")
		return nil
	})
	return all, err
}

// Dataset finds a version by its id.
func (s *Store) Dataset(ctx context.Context, versionID string) (*Dataset, error) {
	if !isPlainID(versionID) {
		return nil, noDataset(versionID)
	}
	return s.findDataset(ctx, versionID, "version_id = $1", versionID)
}

// DatasetOf returns the rows' description for a batch.
func (s *Store) DatasetOf(ctx context.Context, b *Batch) (*Dataset, error) {
	return s.findDataset(ctx, b.DatasetVersionID, "number = $1", b.Dataset)
}

func (s *Store) findDataset(ctx context.Context, name, where string, value any) (d *Dataset, err error) {
	err = s.read(ctx, func(r *session) error {
		found := r.datasets(where, value)
		if len(found) == 0 {
			return noDataset(name)
		}
		d = found[0]
		return nil
	})
	return d, err
}

func noDataset(versionID string) error {
	return problem.New(problem.NotFound, "there is no dataset version %q in this store; see them with: `tranche datasets`", versionID)
}

// Rows yields a dataset's rows in order, from the one after the given number.
func (s *Store) Rows(ctx context.Context, d *Dataset, after int64) iter.Seq2[job.Row, error] {
	return func(yield func(job.Row, error) bool) {
		// No batch has the number 0, so these items are bare rows.
		b := &Batch{Dataset: d.Number, Status: Status{Counts: job.Counts{Total: d.Rows}}}
		for item, err := range s.Items(ctx, b, Filter{After: after}) {
			if err != nil {
				yield(job.Row{}, err)
				return
			}
			if !yield(item.Row, nil) {
				return
			}
		}
	}
}
