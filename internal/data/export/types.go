package export

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// valueType works out the narrowest type that holds all of a column's values exactly.
type valueType struct {
	// declared is the type that the dataset or the schema gives, or "".
	declared                        string
	strings, numbers, bools, nested bool
	// notInt64 and notDouble say that some number does not fit that type.
	notInt64, notDouble bool
	source              sourceType
}

func (t *valueType) observe(value []byte) {
	t.source.check(value)
	switch value[0] {
	case '"':
		t.strings = true
	case 't', 'f':
		t.bools = true
	case '{', '[':
		t.nested = true
	default:
		t.numbers = true
		if short, whole := isShortDecimal(value); short {
			t.notInt64 = t.notInt64 || !whole
			return
		}
		_, fitsInt64 := exactInt64(string(value))
		_, fitsDouble := exactDouble(string(value))
		t.notInt64, t.notDouble = t.notInt64 || !fitsInt64, t.notDouble || !fitsDouble
	}
}

// isShortDecimal spares most numbers the full tests: any 15 digits with no
// exponent survive a double, and a spreadsheet.
func isShortDecimal[Text string | []byte](number Text) (short, whole bool) {
	inFraction, whole := false, true
	for at := range len(number) {
		switch c := number[at]; {
		case at == 15 || c == 'e' || c == 'E':
			return false, false
		case c == '.':
			inFraction = true
		case inFraction && c != '0':
			whole = false
		}
	}
	return true, whole
}

// resolve returns string, integer, number, boolean or json. Numbers that fit no
// numeric type are strings of their digits.
func (t *valueType) resolve() string {
	switch {
	case t.declared == "json" || t.nested || t.strings && t.numbers || t.bools && (t.strings || t.numbers):
		return "json"
	case t.bools:
		return "boolean"
	case t.numbers && !t.notInt64 && (t.declared != "number" || t.notDouble):
		return "integer"
	case t.numbers && !t.notDouble && t.declared != "integer":
		return "number"
	case t.numbers || t.strings:
		return "string"
	}
	return cmp.Or(t.declared, "string")
}

// significand reduces a JSON number to its digits without leading or trailing
// zeros, and the power of ten that they are multiplied by.
func significand(number string) (digits string, power int) {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(number, "-")), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	scale, _ := strconv.ParseInt(exponent, 10, 24) // clamped, which is as far out of range
	all := strings.TrimLeft(whole+fraction, "0")
	if digits = strings.TrimRight(all, "0"); digits == "" {
		return "", 0
	}
	return digits, int(scale) - len(fraction) + len(all) - len(digits)
}

// exactInt64 converts a JSON number that is a whole int64, such as 3, 3.0 or 1e3.
func exactInt64(number string) (int64, bool) {
	if !strings.ContainsAny(number, ".eE") {
		n, err := strconv.ParseInt(number, 10, 64)
		return n, err == nil
	}
	digits, power := significand(number)
	if power < 0 || power > 18 {
		return 0, false
	}
	sign := number[:len(number)-len(strings.TrimPrefix(number, "-"))]
	return exactInt64(sign + "0" + digits + strings.Repeat("0", power))
}

// exactDouble converts a JSON number if the double prints as the same number again.
func exactDouble(number string) (float64, bool) {
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsInf(f, 0) {
		return 0, false
	}
	digits, power := significand(number)
	backDigits, backPower := significand(strconv.FormatFloat(f, 'e', -1, 64))
	return f, digits == backDigits && power == backPower
}
