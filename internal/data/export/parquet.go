package export

import (
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/tranche/tranche/internal/data/record"
)

// rowGroupBytes bounds the values that the writer holds before it flushes them.
const rowGroupBytes = 24 << 20

// orderedGroup keeps its fields in the order given, where parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return slices.Clone(g.fields) }

func writeParquet(w io.Writer, f *flat) error {
	root, types := orderedGroup{Group: parquet.Group{}}, make([]parquetType, len(f.columns))
	for i, c := range f.columns {
		types[i] = parquetTypeOf(&c.valueType)
		node := parquet.Optional(types[i].node())
		root.Group[c.name] = node
		root.fields = append(root.fields, parquet.Group{c.name: node}.Fields()[0])
	}
	out := parquet.NewWriter(w, parquet.NewSchema("item", root), parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain),
		parquet.PageBufferSize(min(128<<10, max(1<<10, (8<<20)/len(f.columns)))))
	rows, held := []parquet.Row{make(parquet.Row, len(f.columns))}, 0
	err := f.each(func(_ int64, values []record.Value) error {
		rows[0] = rows[0][:0]
		for i, value := range values {
			rows[0], held = types[i].appendCell(rows[0], value, i), held+len(value)+1
		}
		if _, err := out.WriteRows(rows); err != nil || held < rowGroupBytes {
			return err
		}
		held = 0
		return out.Flush()
	})
	if err != nil {
		return err
	}
	return out.Close()
}
