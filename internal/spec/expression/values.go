package expression

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm/runtime"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/text"
)

// These functions stand in for operators. A user cannot type their names.
const (
	truthFunction   = "is true"
	compareFunction = "compare as"
	anyNullFunction = "any null"
)

const typeHint = "; a table's cells are text unless the dataset's schema_override gives their column a type"

func functions() []expr.Option {
	return []expr.Option{
		expr.Function(truthFunction, func(values ...any) (any, error) { return truth(values[0]) }),
		expr.Function(anyNullFunction, func(values ...any) (any, error) { return slices.Contains(values, nil), nil }),
	}
}

func compareValues(values ...any) (any, error) {
	return compare(values[0].(string), values[1], values[2])
}

// longInteger is an integer too large for an int, which can still be compared exactly.
type longInteger struct{ exact *big.Float }

func decode(value gjson.Result) any {
	switch {
	case value.IsArray():
		items := []any{}
		for _, item := range value.ForEach {
			items = append(items, decode(item))
		}
		return items
	case value.IsObject():
		members := map[string]any{}
		for key, member := range value.ForEach {
			members[key.Str] = decode(member)
		}
		return members
	case value.Type == gjson.Number:
		if small, err := strconv.Atoi(value.Raw); err == nil {
			return small
		}
		if long, ok := new(big.Int).SetString(value.Raw, 10); ok {
			return longInteger{new(big.Float).SetInt(long)}
		}
	}
	return value.Value()
}

func truth(value any) (bool, error) {
	holds, isBoolean := value.(bool)
	if !isBoolean && value != nil {
		return false, fmt.Errorf("%s is neither true nor false; compare it with something%s", describe(value), typeHint)
	}
	return holds, nil
}

func describe(value any) string {
	switch held := value.(type) {
	case string:
		return fmt.Sprintf("the text %q", text.Clip(held, 40))
	case longInteger:
		return text.Clip(held.exact.Text('f', 0), 40)
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return text.Clip(fmt.Sprint(value), 40)
}

// number returns a number's exact value, or nil for anything else.
func number(value any) *big.Float {
	switch held := value.(type) {
	case int:
		return new(big.Float).SetInt64(int64(held))
	case float64:
		if !math.IsNaN(held) {
			return big.NewFloat(held)
		}
	case longInteger:
		return held.exact
	}
	return nil
}

func compare(operator string, left, right any) (bool, error) {
	switch operator {
	case "in":
		return contains(right, left)
	case "==", "!=":
		same, err := equal(left, right)
		return same == (operator == "=="), err
	}
	if left == nil || right == nil {
		return false, nil
	}
	if a, b := number(left), number(right); a != nil && b != nil {
		left, right = a.Cmp(b), 0
	} else if order, areTimes := compareTimes(left, right); areTimes {
		left, right = order, 0
	} else if reflect.TypeOf(left) != reflect.TypeOf(right) {
		return false, incomparable(left, right)
	}
	switch operator {
	case "<":
		return runtime.Less(left, right), nil
	case "<=":
		return runtime.LessOrEqual(left, right), nil
	case ">":
		return runtime.More(left, right), nil
	}
	return runtime.MoreOrEqual(left, right), nil
}

func equal(left, right any) (bool, error) {
	if a, b := number(left), number(right); a != nil && b != nil {
		return a.Cmp(b) == 0, nil
	}
	if order, areTimes := compareTimes(left, right); areTimes {
		return order == 0, nil
	}
	if spells(left, right) || spells(right, left) {
		return false, incomparable(left, right)
	}
	return runtime.Equal(left, right), nil
}

// spells reports whether cell is text that reads as a value of other's type.
// Calling "3" and 3 unequal would silently skip every row of a CSV file.
func spells(cell, other any) bool {
	written, isText := cell.(string)
	if !isText {
		return false
	}
	written = strings.TrimSpace(written)
	if _, isBoolean := other.(bool); isBoolean {
		return slices.Contains([]string{"true", "false", "yes", "no", "1", "0"}, strings.ToLower(written))
	}
	_, err := strconv.ParseFloat(written, 64)
	return err == nil && number(other) != nil
}

func incomparable(left, right any) error {
	return fmt.Errorf("%s cannot be compared with %s%s", describe(left), describe(right), typeHint)
}

func contains(collection, wanted any) (bool, error) {
	if _, isText := collection.(string); isText {
		return false, fmt.Errorf(`"in" looks in a list; to look in text, write: text contains "word"`)
	}
	list := reflect.ValueOf(collection)
	if list.Kind() != reflect.Slice {
		return wanted != nil && runtime.In(wanted, collection), nil
	}
	var mistyped error
	for i := range list.Len() {
		same, err := equal(wanted, list.Index(i).Interface())
		if same {
			return true, nil
		}
		if mistyped == nil {
			mistyped = err
		}
	}
	return false, mistyped
}
