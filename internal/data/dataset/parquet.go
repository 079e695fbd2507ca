package dataset

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tranche/tranche/internal/data/record"
)

func readParquet(b *builder, src *source) (err error) {
	content, err := src.whole()
	if err != nil {
		return err
	}
	// The library trusts sizes and offsets in the file, and panics on some bad ones.
	defer func() {
		if cause := recover(); cause != nil {
			err = damagedParquet(fmt.Errorf("%v", cause))
		}
	}()
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return damagedParquet(err)
	}
	if err := checkParquetSizes(file.Metadata(), content.Size()); err != nil {
		return err
	}
	b.sourceSize = content.Size()
	b.describe("parquet", "Parquet")
	r := parquetReader{b: b}
	if r.spans, err = arrowSpans(file); err != nil {
		return err
	}
	for _, element := range file.Metadata().Schema {
		if element.Type.Valid {
			r.intervals = append(r.intervals, element.ConvertedType.Valid && element.ConvertedType.V == deprecated.Interval)
		}
	}
	var names []string
	for _, c := range file.Root().Columns() {
		r.fields, names = append(r.fields, r.newNode(c)), append(names, c.Name())
	}
	if r.index = rangeIndexOf(file); r.index != nil {
		names = append(names, r.index.name)
	}
	if names, err = b.nameTwins(1, names); err != nil {
		return err
	}
	if err := b.columns.declare(1, names); err != nil {
		return err
	}
	for i, field := range r.fields {
		b.columns.list[i].Logical = r.typeOf(field).String()
	}
	defer r.warn()
	minRow := len("{") + len(strings.Join(names, "")) + len(names)*len(`"":0,`)
	if err := checkRepetition(content.Size(), float64(minRow)*float64(file.NumRows())); err != nil {
		return err
	}
	for at, group := range file.RowGroups() {
		var chunks []parquet.ColumnChunk
		for leaf, chunk := range group.ColumnChunks() {
			chunks = append(chunks, checkedChunk{chunk, r.columns[leaf], chunkBytes(content, &file.Metadata().RowGroups[at].Columns[leaf].MetaData)})
		}
		if err := r.readGroup(chunks); err != nil {
			return err
		}
	}
	if b.offered() != file.NumRows() {
		return damagedParquet(fmt.Errorf("it has %d of its %d rows", b.offered(), file.NumRows()))
	}
	return nil
}

func (r *parquetReader) warn() {
	if r.b.warnOfNonFinite(r.notFinite); r.binary.count > 0 {
		r.b.warn("base64 text stands for %s", r.binary.of("binary value"))
	}
}

func damagedParquet(err error) error {
	return fmt.Errorf("the Parquet file is truncated, damaged or encrypted (%w); get it again", err)
}

// checkParquetSizes refuses from the footer what would be too large to unpack.
func checkParquetSizes(footer *format.FileMetaData, size int64) error {
	unpacked, line := int64(0), int64(1)
	for _, group := range footer.RowGroups {
		for _, chunk := range group.Columns {
			if chunk.MetaData.TotalUncompressedSize/max(1, group.NumRows) > 2*maxRowBytes {
				return errRowTooLong(line)
			}
			unpacked += chunk.MetaData.TotalUncompressedSize
		}
		line += group.NumRows
	}
	return checkExpansion(size, unpacked, "save it without compression")
}

// parquetReader puts rows together from the flat values of their leaf columns.
type parquetReader struct {
	b      *builder
	fields []*parquetNode
	// columns are the leaves.
	columns []*parquet.Column
	// spans and intervals mark, by leaf column, the lengths of time that have no logical type.
	spans     []func(int64) string
	intervals []bool
	// index, if set, is a last column that the file holds only in its footer.
	index *rangeIndex
	// leaves has, for each leaf column, the current row's values that are still to be used.
	leaves            [][]parquet.Value
	line              int64
	fault             string
	notFinite, binary tally
	cells             []cell
	values            []byte
}

// parquetNode is a column or a group of them, which covers the leaves from first up to end.
type parquetNode struct {
	*parquet.Column
	children   []*parquetNode
	first, end int
	logical    format.LogicalTypeValue
}

func (r *parquetReader) newNode(c *parquet.Column) *parquetNode {
	n := &parquetNode{Column: c, first: len(r.leaves)}
	if logical := c.Type().LogicalType(); logical != nil {
		n.logical = logical.Value
	}
	if c.Leaf() {
		r.leaves, r.columns = append(r.leaves, nil), append(r.columns, c)
	}
	for _, child := range c.Columns() {
		n.children = append(n.children, r.newNode(child))
	}
	n.end = len(r.leaves)
	return n
}

func (r *parquetReader) readGroup(chunks []parquet.ColumnChunk) error {
	rows := parquet.NewColumnChunkRowReader(chunks)
	defer rows.Close()
	batch := make([]parquet.Row, 16)
	for {
		n, err := rows.ReadRows(batch)
		for _, row := range batch[:n] {
			if err := r.take(row); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(err, io.EOF), err == nil && n == 0:
			return nil
		case err != nil:
			return damagedParquet(err)
		}
	}
}

func (r *parquetReader) take(row parquet.Row) error {
	row.Range(func(leaf int, values []parquet.Value) bool {
		r.leaves[leaf] = values
		return true
	})
	r.line, r.fault, r.cells, r.values = r.line+1, "", r.cells[:0], r.values[:0]
	for column, field := range r.fields {
		from := len(r.values)
		if r.values = r.appendField(r.values, field); len(r.values) > maxRowBytes {
			return errRowTooLong(r.line)
		}
		r.cells = append(r.cells, cell{column, r.values[from:]})
		if kindOf(r.values[from:]) == kindNested && tooDeep("["+string(r.values[from:])) {
			return errTooDeep(r.line)
		}
	}
	if r.index != nil {
		r.cells = append(r.cells, cell{len(r.fields), strconv.AppendInt(nil, r.index.start+(r.line-1)*r.index.step, 10)})
	}
	if r.fault != "" {
		return r.b.reject(r.line, r.b.columns.appendObject(nil, r.cells), r.fault)
	}
	return r.b.add(r.line, r.cells)
}

// absent reports whether a node is null or an empty list here, and if so uses
// up the placeholder that each of its leaves holds.
func (r *parquetReader) absent(n *parquetNode) bool {
	if n.first < n.end && r.leaves[n.first][0].DefinitionLevel() >= n.MaxDefinitionLevel() {
		return false
	}
	for leaf := n.first; leaf < n.end; leaf++ {
		r.leaves[leaf] = r.leaves[leaf][1:]
	}
	return true
}

func (r *parquetReader) appendField(out []byte, n *parquetNode) []byte {
	switch {
	case n.Repeated():
		return append(r.appendEach(append(out, '['), n, n, r.appendValue), ']')
	case r.absent(n):
		return append(out, record.Null...)
	}
	return r.appendValue(out, n)
}

// appendEach appends an element for each occurrence of a repeated node.
func (r *parquetReader) appendEach(out []byte, repeated, element *parquetNode, appendOne func([]byte, *parquetNode) []byte) []byte {
	if r.absent(repeated) {
		return out
	}
	for {
		out = appendOne(out, element)
		rest := r.leaves[repeated.first]
		if len(rest) == 0 || rest[0].RepetitionLevel() < repeated.MaxRepetitionLevel() || len(out) > maxRowBytes {
			return out
		}
		out = append(out, ',')
	}
}

// appendValue appends one occurrence of a node that is known to be there.
func (r *parquetReader) appendValue(out []byte, n *parquetNode) []byte {
	if n.Leaf() {
		value := r.leaves[n.first][0]
		r.leaves[n.first] = r.leaves[n.first][1:]
		return r.appendScalar(out, n, value)
	}
	if len(n.children) == 1 && n.children[0].Repeated() {
		entry := n.children[0]
		switch n.logical.(type) {
		case *format.MapType:
			if len(entry.children) == 2 {
				return r.appendMap(out, entry)
			}
		case *format.ListType:
			// Older writers repeat the element itself, with no group around it.
			if len(entry.children) != 1 || entry.Name() == "array" || entry.Name() == n.Name()+"_tuple" {
				return r.appendField(out, entry)
			}
			return append(r.appendEach(append(out, '['), entry, entry.children[0], r.appendField), ']')
		}
	}
	out = append(out, '{')
	for i, child := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		out = r.appendField(append(record.AppendString(out, child.Name()), ':'), child)
	}
	return append(out, '}')
}

func (r *parquetReader) appendMap(out []byte, entry *parquetNode) []byte {
	seen := map[string]bool{}
	return append(r.appendEach(append(out, '{'), entry, entry, func(out []byte, entry *parquetNode) []byte {
		key := record.Value(r.appendField(nil, entry.children[0])).Text()
		if seen[key] {
			r.fault = fmt.Sprintf("duplicate key %s in column %s; keep one of them", quote(key), quote(entry.Path()[0]))
		}
		seen[key] = true
		return r.appendField(append(record.AppendString(out, key), ':'), entry.children[1])
	}), '}')
}
