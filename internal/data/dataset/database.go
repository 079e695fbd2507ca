package dataset

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/tranche/tranche/internal/data/database"
	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// readDatabase stages the rows of a query or a table.
func readDatabase(b *builder) error {
	if b.opts.Query+b.opts.Table == "" {
		return problem.New(problem.Usage, "say what to read, with `--table NAME` or `--query 'select …'`")
	}
	rows, err := database.Read(b.ctx, b.opts.Source, b.opts.Query, b.opts.Table)
	if err != nil {
		return err
	}
	defer rows.Close()
	b.describe("database", rows.Server)
	b.staged.unordered = !rows.Ordered
	names := make([]string, len(rows.Columns))
	for i, c := range rows.Columns {
		names[i] = c.Name
	}
	if names, err = b.nameTwins(1, names); err != nil {
		return err
	}
	if err := b.columns.declare(1, names); err != nil {
		return err
	}
	for i, c := range rows.Columns {
		b.columns.list[i].Logical = c.Type.String()
	}
	warnOfUnusedOptions(b)
	return b.takeRows(rows)
}

func (b *builder) takeRows(rows *database.Rows) error {
	var notFinite, notText tally
	defer func() {
		if b.warnOfNonFinite(notFinite); notText.count > 0 {
			b.warn("base64 text stands for binary values in %s", notText.of("row"))
		}
	}()
	cells, values := make([]cell, len(rows.Columns)), []byte(nil)
	for line := int64(1); ; line++ {
		more, err := rows.Next()
		if err != nil {
			return problem.Errorf("the query failed after %s: %w; nothing was imported", text.Count(line-1, "row"), err)
		}
		if !more {
			return nil
		}
		values = values[:0]
		for column := range cells {
			from := len(values)
			values = rows.AppendValue(values, column)
			if cells[column] = (cell{column, values[from:]}); kindOf(values[from:]) == kindNested && tooDeep("["+string(values[from:])) {
				return errTooDeep(line)
			}
		}
		if rows.NotFinite {
			notFinite.note(line)
		}
		if rows.Binary {
			notText.note(line)
		}
		if err := b.add(line, cells); err != nil {
			return err
		}
	}
}

// unorderedTag begins the hash of rows that have no order. Stores hold version ids, so it must never change.
const unorderedTag = "tranche/unordered/1\n"

// forgetOrder hashes the rows anew, sorted by their own hashes. The same rows in any order
// are then one version, which keeps the order in which they were first stored.
func (b *builder) forgetOrder() error {
	sums := extsort.New(b.opts.TempDir)
	defer sums.Close()
	for row, err := range b.staged.Rows() {
		if err != nil {
			return err
		}
		sum := sha256.Sum256(row.Data)
		if err := sums.Add(extsort.Pair{Key: binary.BigEndian.Uint64(sum[:]), Value: binary.BigEndian.Uint64(sum[8:])}); err != nil {
			return tempError(err)
		}
	}
	b.version.Reset()
	b.version.Write([]byte(unorderedTag))
	for sum, err := range sums.Sorted() {
		if err != nil {
			return tempError(err)
		}
		b.scratch = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b.scratch[:0], sum.Key), sum.Value)
		b.version.Write(b.scratch)
	}
	return nil
}
