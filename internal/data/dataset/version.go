package dataset

import (
	"iter"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// Version is stored data, from which rows are chosen, split or grouped.
type Version struct {
	Format, Detected string
	Columns          []job.Column
	Rows             iter.Seq2[job.Row, error]
}

func readVersion(b *builder) error {
	v := b.opts.Version
	b.describe(v.Format, v.Detected)
	if err := b.inherit(v.Columns); err != nil {
		return err
	}
	for row, err := range v.Rows {
		switch {
		case err != nil:
		case row.Invalid != "":
			err = b.carryInvalid(row)
		default:
			err = b.addRecord(row.Line, record.Parse(row.Data))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
