package export

import (
	"math/big"
	"regexp"
	"strconv"
	"testing"
)

// A numeric type is chosen only if it gives the same number back.
func FuzzNumberTypes(f *testing.F) {
	for _, seed := range []string{"0", "-0.0", "1e3", "1.5", "9007199254740993", "9223372036854775808", "-9223372036854775808", "0.1234567890123456789", "1e-400", "100e-2"} {
		f.Add(seed)
	}
	number := regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)
	f.Fuzz(func(t *testing.T, raw string) {
		if !number.MatchString(raw) {
			t.Skip("not a JSON number")
		}
		want, _ := new(big.Rat).SetString(raw)
		var column valueType
		column.observe([]byte(raw))
		typeName, back := column.resolve(), raw
		switch typeName {
		case "integer":
			n, _ := exactInt64(raw)
			back = strconv.FormatInt(n, 10)
		case "number":
			x, _ := exactDouble(raw)
			back = strconv.FormatFloat(x, 'e', -1, 64)
		}
		got, _ := new(big.Rat).SetString(back)
		if got.Cmp(want) != 0 || (typeName == "integer") != (want.IsInt() && want.Num().IsInt64()) {
			t.Errorf("%s is the %s %s", raw, typeName, back)
		}
	})
}
