package record

import (
	"maps"
	"math/big"
	"slices"

	"github.com/tidwall/gjson"
)

// Equal says whether two values are the same, whatever their spacing, their escapes, the order of their fields and their numbers' zeros.
func Equal(a, b Value) bool { return a == b || equal(gjson.Parse(string(a)), gjson.Parse(string(b))) }

func equal(a, b gjson.Result) bool {
	switch {
	case a.Type != b.Type || a.IsArray() != b.IsArray():
		return false
	case a.IsArray():
		return slices.EqualFunc(a.Array(), b.Array(), equal)
	case a.IsObject():
		return maps.EqualFunc(a.Map(), b.Map(), equal)
	case a.Type == gjson.Number && a.Num == b.Num:
		// Long integers can differ where their doubles do not.
		x, isLong := new(big.Int).SetString(a.Raw, 10)
		y, areLong := new(big.Int).SetString(b.Raw, 10)
		return !isLong || !areLong || x.Cmp(y) == 0
	}
	return a.Type != gjson.Number && a.Str == b.Str
}
