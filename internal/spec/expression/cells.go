package expression

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/problem"
)

// CompileForCells reads a condition over whatever fields it names. They may be a
// table's cells, so text that is compared with a number or a boolean is read as one.
func CompileForCells(source string) (*Expression, error) {
	e := &Expression{source: source}
	found, err := findNames(source)
	if err == nil {
		err = e.compile(slices.DeleteFunc(found.written, func(name string) bool { return name == "null" }), expr.Function(compareFunction, compareCells))
	}
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, e.explain(err))
	}
	return e, nil
}

func compareCells(values ...any) (any, error) {
	operator, left, right := values[0].(string), values[1], values[2]
	if list, isList := right.([]any); operator == "in" && isList {
		return slices.ContainsFunc(list, func(element any) bool {
			same, _ := equal(readLike(left, element), readLike(element, left))
			return same
		}), nil
	}
	// As text, 10 would come before 9.
	if a, b := readLike(left, 0), readLike(right, 0); strings.ContainsAny(operator, "<>") && number(a) != nil && number(b) != nil {
		return compare(operator, a, b)
	}
	return compare(operator, readLike(left, right), readLike(right, left))
}

// readLike reads text as a value of other's type, if it spells one. A blank is then null.
func readLike(cell, other any) any {
	written, isText := cell.(string)
	_, boolean := other.(bool)
	if !isText || !boolean && other != nil && number(other) == nil {
		return cell
	}
	switch written = strings.ToLower(strings.TrimSpace(written)); {
	case written == "":
		return nil
	case !spells(written, other):
		return cell
	case boolean:
		return slices.Contains([]string{"true", "yes", "1"}, written)
	}
	value, _ := strconv.ParseFloat(written, 64) // It spells a number.
	return decode(gjson.Result{Type: gjson.Number, Raw: written, Num: value})
}
