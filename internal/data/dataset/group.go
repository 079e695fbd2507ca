package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"slices"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// A row's address is its offset in a spool, and then in sizeBits its size less one.
const sizeBits = 24

// groupRows makes a row for each value of a column. It sorts the rows' addresses on disk, first by value and then by where the value first appears.
func groupRows(b *builder, parent *Staged, opts Options) error {
	names := columnNames(parent.Columns)
	column, found := record.FindName(names, opts.GroupBy)
	if !found {
		return fmt.Errorf("there is no column %q to group by; %s", opts.GroupBy, text.Printable(text.Suggest(opts.GroupBy, names)))
	}
	added := []string{job.CountColumn, job.RowsColumn}
	if opts.Split > 0 {
		added = append(added, job.PieceColumn, job.PieceStartColumn, job.PieceEndColumn)
	}
	if slices.Contains(added, column) {
		return fmt.Errorf("each group needs the column %q for itself; rename the one to group by", column)
	}
	if err := b.inherit(parent.Columns[slices.Index(names, column):][:1], added...); err != nil {
		return err
	}
	b.describe("groups", fmt.Sprintf("%s, %s grouped by %s", parent.Detected, text.Count(parent.Count-parent.Invalid, "row"), column))
	rows, err := newSpool(opts.TempDir)
	if err != nil {
		return err
	}
	byValue, inOrder := extsort.New(opts.TempDir), extsort.New(opts.TempDir)
	defer func() { _ = errors.Join(rows.close(), byValue.Close(), inOrder.Close()) }()
	if err := spoolByValue(b, parent, column, rows, byValue); err != nil {
		return err
	}
	var first extsort.Pair
	for pair, err := range byValue.Sorted() {
		if pair.Key != first.Key || first.Value == 0 {
			first = pair
		}
		if err = cmp.Or(err, inOrder.Add(extsort.Pair{Key: first.Value, Value: pair.Value})); err != nil {
			return tempError(err)
		}
	}
	g := &group{b: b, column: column, size: forecast.Bytes(opts.Split)}
	for pair, err := range inOrder.Sorted() {
		row := make([]byte, pair.Value&(1<<sizeBits-1)+1)
		if err == nil {
			_, err = rows.file.ReadAt(row, int64(pair.Value>>sizeBits))
		}
		if err = cmp.Or(tempError(err), b.ctx.Err()); err == nil {
			err = g.add(row, pair.Key == pair.Value)
		}
		if err != nil {
			return err
		}
	}
	return g.flush(len(g.rows))
}

// spoolByValue sets the valid rows aside, and pairs the hash of each one's value with its address. Bad rows stay rows of their own.
func spoolByValue(b *builder, parent *Staged, column string, rows spool, byValue *extsort.Sorter) error {
	seed, offset := maphash.MakeSeed(), uint64(0)
	for row, err := range parent.Rows() {
		if err = cmp.Or(err, b.ctx.Err()); err != nil {
			return err
		}
		if row.Invalid != "" {
			if err := b.carryInvalid(row); err != nil {
				return err
			}
			continue
		}
		fields, data := record.Parse(row.Data), row.Data
		if parent.Format == batchFormat {
			fields = slices.DeleteFunc(fields, func(f record.Field) bool { return f.Name != column && isBookkeeping(f) })
			data = fields.JSON()
		}
		_, err := rows.Write(data)
		address := offset<<sizeBits | uint64(len(data)-1)
		if err = cmp.Or(err, byValue.Add(extsort.Pair{Key: maphash.String(seed, string(valueIn(fields, column))), Value: address})); err != nil {
			return tempError(err)
		}
		offset += uint64(len(data))
	}
	return tempError(rows.Flush())
}

func valueIn(fields record.Record, column string) record.Value {
	value, _ := fields.Get(column)
	return cmp.Or(value, record.Null)
}

// group gathers the rows of one value.
type group struct {
	b      *builder
	column string
	// size is the most bytes of a piece, or 0 if groups are not split.
	size int

	value record.Value
	// number counts the groups, pieces those that this one has given, and start its rows in them.
	number        int64
	pieces, start int
	rows          [][]byte
	bytes         int
}

func (g *group) add(row []byte, isFirst bool) error {
	switch value := valueIn(record.Parse(row), g.column); {
	case isFirst:
		if err := g.flush(len(g.rows)); err != nil {
			return err
		}
		g.value, g.number, g.pieces, g.start = value, g.number+1, 0, 0
	case value != g.value:
		return errors.New("two of its values had the same hash, by a rare chance; run this again")
	}
	for g.size > 0 && len(g.rows) > 0 && g.bytes+len(row)+2 > g.size {
		if err := g.flush(g.bestCut()); err != nil {
			return err
		}
	}
	if g.rows, g.bytes = append(g.rows, row), g.bytes+len(row)+1; g.bytes+len(g.value)+len(g.column)+200 > maxRowBytes {
		return problem.Errorf("the rows whose %s is %s are over the limit of 16 MiB for one group; cut such groups with `--split TOKENS`", g.column, quote(g.value.Text()))
	}
	return nil
}

// bestCut goes by the rows' hashes, as cut does, so that a new row leaves most pieces as they were.
func (g *group) bestCut() (count int) {
	var rank uint32
	size := 0
	for i, row := range g.rows {
		size += len(row) + 1
		if hash := crc32.ChecksumIEEE(row); 3*size >= 2*g.bytes && hash >= rank {
			count, rank = i+1, hash
		}
	}
	return count
}

// flush makes a row of the first of the rows that are held.
func (g *group) flush(count int) error {
	if count == 0 {
		return nil
	}
	list := bytes.Join(g.rows[:count], []byte(","))
	fields := record.Record{{Name: g.column, Value: g.value}, {Name: job.CountColumn, Value: integer(count)}, {Name: job.RowsColumn, Value: record.Value("[" + string(list) + "]")}}
	if g.pieces++; g.size > 0 {
		fields.Set(job.PieceColumn, integer(g.pieces))
		fields.Set(job.PieceStartColumn, integer(g.start))
		fields.Set(job.PieceEndColumn, integer(g.start+count))
	}
	g.rows, g.bytes, g.start = slices.Delete(g.rows, 0, count), g.bytes-len(list)-1, g.start+count
	return g.b.addRecord(g.number, fields)
}
