package database

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tranche/tranche/internal/data/logical"
	"github.com/tranche/tranche/internal/data/record"
)

// AppendValue appends a column of the present row as compact JSON.
func (r *Rows) AppendValue(out []byte, column int) []byte {
	t := r.Columns[column].Type
	switch v := r.values[column].(type) {
	case nil:
		return append(out, record.Null...)
	case bool:
		return strconv.AppendBool(out, v)
	case int64:
		if t.Kind == logical.Boolean && (v == 0 || v == 1) {
			return strconv.AppendBool(out, v == 1)
		}
		return strconv.AppendInt(out, v, 10)
	case uint64:
		return strconv.AppendUint(out, v, 10)
	case float32:
		return r.appendFloat(out, float64(v), 32)
	case float64:
		if r.typeNames[column] == "FLOAT4" {
			return r.appendFloat(out, v, 32)
		}
		return r.appendFloat(out, v, 64)
	case time.Time:
		return record.AppendString(out, v.UTC().Format(logical.Layouts[t.Kind]))
	case []byte:
		if r.typeNames[column] == "BIT" {
			return new(big.Int).SetBytes(v).Append(out, 10)
		}
		return r.appendText(out, t, string(v))
	case string:
		return r.appendText(out, t, v)
	default:
		return record.AppendString(out, fmt.Sprint(v))
	}
}

func (r *Rows) appendFloat(out []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		r.NotFinite = true
		return append(out, record.Null...)
	}
	return jsontext.AppendFloat(out, f, bits)
}

// number leaves out the zeros with which MySQL may fill a column.
var number = regexp.MustCompile(`^(-?)0*((?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)$`)

// appendText appends a value that came as text. One that is not of its column's type stays text.
func (r *Rows) appendText(out []byte, t logical.Type, text string) []byte {
	if !utf8.ValidString(text) {
		r.Binary = true
		return record.AppendString(out, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	if t.List {
		return r.appendArray(out, t, text)
	}
	switch t.Kind {
	case logical.Integer, logical.Number, logical.Decimal:
		if parts := number.FindStringSubmatch(text); parts != nil {
			return append(append(out, parts[1]...), parts[2]...)
		}
		if text == "NaN" || strings.TrimPrefix(text, "-") == "Infinity" {
			return r.appendFloat(out, math.NaN(), 64)
		}
	case logical.Boolean:
		if value, err := strconv.ParseBool(text); err == nil {
			return strconv.AppendBool(out, value)
		}
	case logical.JSON:
		if compact, err := jsontext.AppendFormat(nil, text); err == nil {
			return append(out, compact...)
		}
	case logical.Time:
		if moment, ok := t.Moment(text); ok {
			text = moment.Format(logical.Layouts[t.Kind])
		}
	case logical.Timestamp, logical.Instant:
		text = isoTimestamp(text)
	}
	return record.AppendString(out, text)
}

// isoTimestamp respells SQL's timestamps, with one that names its zone moved to UTC.
func isoTimestamp(text string) string {
	iso, layout := strings.Replace(text, " ", "T", 1), logical.Layouts[logical.Timestamp]
	if moment, err := time.Parse(layout, iso); err == nil {
		return moment.Format(layout)
	}
	for _, zone := range [...]string{"Z07", "Z07:00", "Z07:00:00"} {
		if moment, err := time.Parse(layout+zone, iso); err == nil {
			return moment.UTC().Format(logical.Layouts[logical.Instant])
		}
	}
	return text
}

// appendArray appends one of Postgres's arrays, with a list for each dimension.
func (r *Rows) appendArray(out []byte, t logical.Type, text string) []byte {
	if r.arrays == nil {
		r.arrays = pgtype.NewMap()
	}
	var array pgtype.Array[pgtype.Text]
	if r.arrays.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array) != nil {
		return record.AppendString(out, text)
	}
	t.List = false
	var appendList func(elements []pgtype.Text, dimensions []pgtype.ArrayDimension)
	appendList = func(elements []pgtype.Text, dimensions []pgtype.ArrayDimension) {
		out = append(out, '[')
		for at, size := 0, 0; at < len(elements); at += size {
			if size = len(elements) / int(dimensions[0].Length); at > 0 {
				out = append(out, ',')
			}
			switch {
			case len(dimensions) > 1:
				appendList(elements[at:at+size], dimensions[1:])
			case elements[at].Valid:
				out = r.appendText(out, t, elements[at].String)
			default:
				out = append(out, record.Null...)
			}
		}
		out = append(out, ']')
	}
	appendList(array.Elements, array.Dims)
	return out
}
