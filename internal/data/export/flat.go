package export

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/data/record"
)

// flat is a table with a column for each field. Which columns there are, and
// their types, is known only after the last item, and a running batch changes
// between passes, so the items are read once and their cells set aside.
type flat struct {
	// columns are in the order they are written.
	columns []*column
	// slots counts the columns that have cells, written or not.
	slots int
	rows  int64
	// cells holds each row as its size, then each value's slot, size and JSON.
	cells *os.File
}

// writeFlat flattens a table and hands it to a format's writer.
func writeFlat(w io.Writer, t Table, tempDir string, writeFormat func(io.Writer, *flat) error) error {
	file, err := extsort.TempFile(tempDir)
	if err != nil {
		return err
	}
	defer file.Close()
	f := &flat{cells: file}
	layout, out := newLayout(t), bufio.NewWriterSize(file, 256<<10)
	var row []byte
	for item, err := range t.Items {
		if err != nil {
			return err
		}
		row = append(row[:0], 0, 0, 0, 0)
		layout.split(item, func(c *column, value []byte) {
			row = binary.AppendUvarint(binary.AppendUvarint(row, uint64(c.slot)), uint64(len(value)))
			row = append(row, value...)
		})
		binary.BigEndian.PutUint32(row, uint32(len(row)-4))
		if _, err := out.Write(row); err != nil {
			return err
		}
		f.rows++
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if f.columns, err = layout.written(t); err != nil {
		return err
	}
	f.slots = layout.slots
	return writeFormat(w, f)
}

// nameApart gives a suffix to each added column whose name is taken. Letter case
// does not tell names apart in spreadsheets and SQL.
func nameApart(columns []*column) {
	natural, taken := map[string]bool{}, map[string]bool{}
	for _, c := range columns {
		natural[strings.ToLower(c.name)] = true
	}
	for _, c := range columns {
		if base := c.name; !c.fromInput && taken[strings.ToLower(base)] {
			for n := 2; natural[strings.ToLower(c.name)] || taken[strings.ToLower(c.name)]; n++ {
				c.name = base + "_" + strconv.Itoa(n)
			}
		}
		taken[strings.ToLower(c.name)] = true
	}
}

// header returns the columns' names as a row.
func (f *flat) header() []record.Value {
	names := make([]record.Value, len(f.columns))
	for i, c := range f.columns {
		names[i] = record.String(c.name)
	}
	return names
}

// each calls take with each row's values, in column order. Null is "".
func (f *flat) each(take func(number int64, values []record.Value) error) error {
	position := slices.Repeat([]int{-1}, f.slots)
	for at, c := range f.columns {
		position[c.slot] = at
	}
	in := bufio.NewReaderSize(io.NewSectionReader(f.cells, 0, math.MaxInt64), 256<<10)
	values, row := make([]record.Value, len(f.columns)), make([]byte, 4)
	for number := int64(1); number <= f.rows; number++ {
		if _, err := io.ReadFull(in, row[:4]); err != nil {
			return err
		}
		size := int(binary.BigEndian.Uint32(row[:4]))
		if size > cap(row) {
			row = make([]byte, size)
		}
		if _, err := io.ReadFull(in, row[:size]); err != nil {
			return err
		}
		clear(values)
		all := record.Value(row[:size])
		for at := 0; at < size; {
			slot, n := binary.Uvarint(row[at:size])
			length, m := binary.Uvarint(row[at+n : size])
			at += n + m + int(length)
			if position[slot] >= 0 {
				values[position[slot]] = all[at-int(length) : at]
			}
		}
		if err := take(number, values); err != nil {
			return err
		}
	}
	return nil
}
