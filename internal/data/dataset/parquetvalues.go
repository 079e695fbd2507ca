package dataset

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tranche/tranche/internal/data/record"
)

const (
	secondsInDay  = 24 * 60 * 60
	localDateTime = "2006-01-02T15:04:05.999999999"
)

// appendScalar appends a leaf's value as JSON, by its logical type if it has one.
func (r *parquetReader) appendScalar(out []byte, n *parquetNode, v parquet.Value) []byte {
	if r.spans != nil && r.spans[n.first] != nil && v.Kind() == parquet.Int64 {
		return record.AppendString(out, r.spans[n.first](v.Int64()))
	}
	if r.intervals[n.first] {
		return record.AppendString(out, isoInterval(v.ByteArray()))
	}
	switch logical := n.logical.(type) {
	case *format.DecimalType:
		return appendDecimal(out, v, logical.Scale)
	case *format.DateType:
		return record.AppendString(out, time.Unix(integerOf(v)*secondsInDay, 0).UTC().Format(time.DateOnly))
	case *format.TimeType:
		return record.AppendString(out, momentOf(v, logical.Unit).Format("15:04:05.999999999"))
	case *format.TimestampType:
		if logical.IsAdjustedToUTC {
			return record.AppendString(out, momentOf(v, logical.Unit).Format(time.RFC3339Nano))
		}
		return record.AppendString(out, momentOf(v, logical.Unit).Format(localDateTime))
	case *format.IntType:
		if !logical.IsSigned && v.Kind() == parquet.Int32 {
			return strconv.AppendUint(out, uint64(v.Uint32()), 10)
		}
		if !logical.IsSigned {
			return strconv.AppendUint(out, v.Uint64(), 10)
		}
	case *format.UUIDType:
		id := v.ByteArray()
		return fmt.Appendf(out, `"%x-%x-%x-%x-%x"`, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	case *format.Float16Type:
		return r.appendFloat(out, halfFloat(binary.LittleEndian.Uint16(v.ByteArray())), 32)
	case *format.JsonType:
		canonical, err := appendCanonical(nil, string(v.ByteArray()))
		if err == nil {
			return append(out, canonical...)
		}
		r.fault = fmt.Sprintf("column %s: %s", quote(n.Path()[0]), jsonFault(string(v.ByteArray()), err))
	case *format.StringType:
		if !utf8.Valid(v.ByteArray()) {
			r.fault = fmt.Sprintf("column %s holds text that is not valid UTF-8", quote(n.Path()[0]))
		}
	case *format.NullType:
		return append(out, record.Null...)
	}
	return r.appendPhysical(out, v)
}

func (r *parquetReader) appendPhysical(out []byte, v parquet.Value) []byte {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(out, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(out, integerOf(v), 10)
	case parquet.Int96: // an old timestamp: nanoseconds, then a Julian day
		const unixEpochDay = 2440588
		parts := v.Int96()
		moment := time.Unix((int64(parts[2])-unixEpochDay)*secondsInDay, int64(parts[1])<<32|int64(parts[0]))
		return record.AppendString(out, moment.UTC().Format(localDateTime))
	case parquet.Float:
		return r.appendFloat(out, float64(v.Float()), 32)
	case parquet.Double:
		return r.appendFloat(out, v.Double(), 64)
	}
	// Older writers store text without saying that it is text.
	if utf8.Valid(v.ByteArray()) {
		return record.AppendString(out, string(v.ByteArray()))
	}
	r.binary.note(r.line)
	return record.AppendString(out, base64.StdEncoding.EncodeToString(v.ByteArray()))
}

func (r *parquetReader) appendFloat(out []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		r.notFinite.note(r.line)
		return append(out, record.Null...)
	}
	return jsontext.AppendFloat(out, f, bits)
}

func integerOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func momentOf(v parquet.Value, unit format.TimeUnit) time.Time {
	count, tick := integerOf(v), int64(unit.Value.Duration())
	perSecond := int64(time.Second) / tick
	return time.Unix(count/perSecond, count%perSecond*tick).UTC()
}

func appendDecimal(out []byte, v parquet.Value, scale int32) []byte {
	unscaled := new(big.Int)
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		unscaled.SetInt64(integerOf(v))
	} else if raw := v.ByteArray(); unscaled.SetBytes(raw).Sign() != 0 && raw[0] >= 0x80 { // two's complement
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	const maxScale = 100
	if scale < 0 || scale > maxScale {
		return fmt.Appendf(out, "%de%d", unscaled, -int64(scale))
	}
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return append(out, new(big.Rat).SetFrac(unscaled, power).FloatString(int(scale))...)
}

// halfFloat decodes a 16-bit float. Its infinities come out as NaN.
func halfFloat(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&0x1f), float64(bits&0x3ff)
	switch exponent {
	case 0:
		return sign * math.Ldexp(fraction, -24)
	case 0x1f:
		return math.NaN()
	}
	return sign * math.Ldexp(1024+fraction, exponent-25)
}
