package export

import (
	"io"
	"slices"
	"strconv"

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
	root, types := orderedGroup{Group: parquet.Group{}}, make([]string, len(f.columns))
	for i, c := range f.columns {
		types[i] = c.resolve()
		node := parquet.Optional(parquetNode(types[i]))
		root.Group[c.name] = node
		root.fields = append(root.fields, parquet.Group{c.name: node}.Fields()[0])
	}
	out := parquet.NewWriter(w, parquet.NewSchema("item", root), parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain),
		parquet.PageBufferSize(min(128<<10, max(1<<10, (8<<20)/len(f.columns)))))
	rows, held := []parquet.Row{make(parquet.Row, len(f.columns))}, 0
	err := f.each(func(_ int64, values []record.Value) error {
		for i, value := range values {
			if held += len(value) + 1; value == "" {
				rows[0][i] = parquet.NullValue().Level(0, 0, i)
			} else {
				rows[0][i] = parquetValue(value, types[i]).Level(0, 1, i)
			}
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

func parquetNode(typeName string) parquet.Node {
	switch typeName {
	case "integer":
		return parquet.Int(64)
	case "number":
		return parquet.Leaf(parquet.DoubleType)
	case "boolean":
		return parquet.Leaf(parquet.BooleanType)
	case "json":
		return parquet.JSON()
	}
	return parquet.String()
}

// parquetValue converts a value to a type that was chosen because it fits.
func parquetValue(value record.Value, typeName string) parquet.Value {
	switch typeName {
	case "integer":
		n, _ := exactInt64(string(value))
		return parquet.Int64Value(n)
	case "number":
		f, _ := strconv.ParseFloat(string(value), 64)
		return parquet.DoubleValue(f)
	case "boolean":
		return parquet.BooleanValue(value == "true")
	case "json":
		return parquet.ByteArrayValue([]byte(value))
	}
	return parquet.ByteArrayValue([]byte(value.Text()))
}
