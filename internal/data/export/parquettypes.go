package export

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/logical"
	"github.com/tranche/tranche/internal/data/record"
)

// Most readers take decimals of up to 38 digits, and Arrow up to 76.
const usualPrecision, maxPrecision = 38, 76

// parquetType is a column's, chosen because all its values fit.
type parquetType struct {
	logical.Type
	nanos bool
}

func parquetTypeOf(v *valueType) parquetType {
	t := parquetType{v.typed(), v.source.nanos}
	if t.Kind == logical.Decimal && t.Precision == 0 {
		t.Precision, t.Scale = max(usualPrecision, v.source.wholeDigits+v.source.scale), v.source.scale
	}
	if t.Precision > maxPrecision || t.nanos && v.source.remote {
		t.Type = logical.Type{Kind: v.resolve()}
	}
	return t
}

func (t parquetType) node() parquet.Node {
	if t.List {
		t.List = false
		return parquet.List(parquet.Optional(t.node()))
	}
	unit := parquet.Microsecond
	if t.nanos {
		unit = parquet.Nanosecond
	}
	switch t.Kind {
	case logical.Integer:
		return parquet.Int(64)
	case logical.Number:
		return parquet.Leaf(parquet.DoubleType)
	case logical.Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case logical.JSON:
		return parquet.JSON()
	case logical.Decimal:
		return parquet.Decimal(t.Scale, t.Precision, parquet.FixedLenByteArrayType(t.decimalBytes()))
	case logical.UUID:
		return parquet.UUID()
	case logical.Date:
		return parquet.Date()
	case logical.Time:
		return parquet.TimeAdjusted(unit, false)
	case logical.Timestamp, logical.Instant:
		return parquet.TimestampAdjusted(unit, t.Kind == logical.Instant)
	}
	return parquet.String()
}

func (t parquetType) decimalBytes() int {
	if t.Precision > usualPrecision {
		return 32
	}
	return 16
}

// appendCell appends the values that stand for a cell. Their levels count what is
// present: the cell, an element of its list, and that element's value.
func (t parquetType) appendCell(row parquet.Row, cell record.Value, column int) parquet.Row {
	switch {
	case cell == "":
		return append(row, parquet.NullValue().Level(0, 0, column))
	case !t.List:
		return append(row, t.value(cell).Level(0, 1, column))
	}
	repeated := 0
	for _, element := range gjson.Parse(string(cell)).ForEach {
		if element.Type == gjson.Null {
			row = append(row, parquet.NullValue().Level(repeated, 2, column))
		} else {
			row = append(row, t.value(record.Value(element.Raw)).Level(repeated, 3, column))
		}
		repeated = 1
	}
	if repeated == 0 {
		row = append(row, parquet.NullValue().Level(0, 1, column))
	}
	return row
}

func (t parquetType) value(value record.Value) parquet.Value {
	switch t.Kind {
	case logical.Integer:
		n, _ := exactInt64(string(value))
		return parquet.Int64Value(n)
	case logical.Number:
		f, _ := strconv.ParseFloat(string(value), 64)
		return parquet.DoubleValue(f)
	case logical.Boolean:
		return parquet.BooleanValue(value == "true")
	case logical.JSON:
		return parquet.ByteArrayValue([]byte(value))
	case logical.Decimal:
		return parquet.FixedLenByteArrayValue(t.unscaled(string(value)))
	case logical.UUID:
		id, _ := uuid.Parse(value.Text())
		return parquet.FixedLenByteArrayValue(id[:])
	case logical.Date, logical.Time, logical.Timestamp, logical.Instant:
		moment, _ := t.Moment(value.Text())
		return t.count(moment)
	}
	return parquet.ByteArrayValue([]byte(value.Text()))
}

// count gives the days, or the units of time, since 1970 began.
func (t parquetType) count(moment time.Time) parquet.Value {
	if t.Kind == logical.Time {
		moment = moment.AddDate(1970, 0, 0) // A time alone is read as one in the year 0.
	}
	switch {
	case t.Kind == logical.Date:
		return parquet.Int32Value(int32(moment.Unix() / (24 * 60 * 60)))
	case t.nanos:
		return parquet.Int64Value(moment.UnixNano())
	}
	return parquet.Int64Value(moment.UnixMicro())
}

// unscaled gives a decimal's digits as an integer in two's complement.
func (t parquetType) unscaled(number string) []byte {
	digits, power := significand(number)
	n, _ := new(big.Int).SetString("0"+digits+strings.Repeat("0", power+t.Scale), 10)
	out := make([]byte, t.decimalBytes())
	if number[0] == '-' && n.Sign() != 0 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(out))), n)
	}
	return n.FillBytes(out)
}
