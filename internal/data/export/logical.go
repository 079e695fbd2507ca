package export

import (
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/logical"
	"github.com/tranche/tranche/internal/data/record"
)

// sourceType follows whether a column's values are all of the type that their source declares. SQLite's need not be.
type sourceType struct {
	logical.Type
	unfit bool
	// wholeDigits and scale are the most that a decimal has had before and after its point.
	wholeDigits, scale int
	// nanos says that some time is finer than a microsecond, and remote that some has no count of nanoseconds.
	nanos, remote bool
}

func (t *sourceType) check(value []byte) {
	switch {
	case t.Kind == "" || t.unfit:
	case !t.List:
		t.unfit = !t.takes(record.Value(value))
	case value[0] != '[':
		t.unfit = true
	default:
		for _, element := range gjson.ParseBytes(value).ForEach {
			t.unfit = t.unfit || element.Type != gjson.Null && !t.takes(record.Value(element.Raw))
		}
	}
}

func (t *sourceType) takes(value record.Value) (fits bool) {
	isText, isNumber := value[0] == '"', value[0] == '-' || '0' <= value[0] && value[0] <= '9'
	switch t.Kind {
	case logical.JSON:
		return true
	case logical.String:
		return isText
	case logical.Boolean:
		return value == "true" || value == "false"
	case logical.Integer:
		_, fits = exactInt64(string(value))
		return isNumber && fits
	case logical.Number:
		_, fits = exactDouble(string(value))
		return isNumber && fits
	case logical.UUID:
		id, err := uuid.Parse(value.Text())
		return err == nil && id.String() == value.Text()
	case logical.Decimal:
		digits, power := significand(string(value))
		t.wholeDigits, t.scale = max(t.wholeDigits, len(digits)+power), max(t.scale, -power)
		return isNumber && (t.Precision == 0 || t.scale <= t.Scale && t.wholeDigits <= t.Precision-t.Scale)
	}
	moment, fits := t.Moment(value.Text())
	t.nanos = t.nanos || moment.Nanosecond()%1000 != 0
	t.remote = t.remote || t.Kind != logical.Time && !time.Unix(0, moment.UnixNano()).Equal(moment)
	return fits
}

// typed is resolve for formats that have dates, decimals and lists.
func (t *valueType) typed() logical.Type {
	if t.source.Kind == "" || t.source.unfit {
		return logical.Type{Kind: t.resolve()}
	}
	return t.source.Type
}
