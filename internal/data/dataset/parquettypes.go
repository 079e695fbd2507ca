package dataset

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tranche/tranche/internal/data/logical"
)

// typeOf gives the type that a column declares. A list of anything but scalars is JSON.
func (r *parquetReader) typeOf(n *parquetNode) logical.Type {
	_, isList := n.logical.(*format.ListType)
	element := n
	if isList && len(n.children) == 1 {
		if element = n.children[0]; len(element.children) == 1 {
			element = element.children[0]
		}
	}
	if !element.Leaf() {
		return logical.Type{Kind: logical.JSON}
	}
	t := r.scalarType(element)
	t.List = isList || n.Repeated()
	return t
}

func (r *parquetReader) scalarType(n *parquetNode) logical.Type {
	kind := map[parquet.Kind]string{
		parquet.Boolean: logical.Boolean, parquet.Int32: logical.Integer, parquet.Int64: logical.Integer, parquet.Int96: logical.Timestamp,
		parquet.Float: logical.Number, parquet.Double: logical.Number,
	}[n.Type().Kind()]
	switch declared := n.logical.(type) {
	case *format.DecimalType:
		return logical.Type{Kind: logical.Decimal, Precision: int(declared.Precision), Scale: int(declared.Scale)}
	case *format.DateType:
		kind = logical.Date
	case *format.TimeType:
		kind = logical.Time
	case *format.TimestampType:
		if kind = logical.Timestamp; declared.IsAdjustedToUTC {
			kind = logical.Instant
		}
	case *format.UUIDType:
		kind = logical.UUID
	case *format.Float16Type:
		kind = logical.Number
	case *format.JsonType:
		kind = logical.JSON
	}
	if kind == "" || r.spans != nil && r.spans[n.first] != nil {
		kind = logical.String
	}
	return logical.Type{Kind: kind}
}
