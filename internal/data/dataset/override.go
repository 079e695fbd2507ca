package dataset

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
)

// decimal takes a number apart: sign, whole digits, fraction and exponent.
var decimal = regexp.MustCompile(`^(?:\+|(-))?([0-9]*)(?:\.([0-9]*))?([eE][-+]?[0-9]+)?$`)

// convert applies schema_override to a row, and returns its first fault.
func (cs *columns) convert(cells []cell) (fault string) {
	if len(cs.options.SchemaOverride) == 0 {
		return ""
	}
	for i, cell := range cells {
		c := cs.list[cell.column]
		if c.override == "" || kindOf(cell.value) == kindNull {
			continue
		}
		typed := record.Value(cell.value).Text()
		if value, wanted := convertText(typed, c.override); wanted == "" {
			cells[i].value = []byte(value)
		} else if fault == "" {
			fault = fmt.Sprintf("column %s holds %s, but schema_override asks for %s", quote(c.Name), quote(typed), wanted)
		}
	}
	return fault
}

// convertText returns typed as a value of the given type, or else what it should have been.
func convertText(typed, typeName string) (value record.Value, wanted string) {
	if typeName == "string" {
		return record.String(typed), ""
	}
	if typed = strings.TrimSpace(typed); typed == "" {
		return record.Null, ""
	}
	switch typeName {
	case "boolean":
		switch strings.ToLower(typed) {
		case "true", "t", "yes", "y", "1":
			return "true", ""
		case "false", "f", "no", "n", "0":
			return "false", ""
		}
		return "", "a boolean, such as true, false, yes, no, 1 or 0"
	case "json":
		canonical, err := appendCanonical(nil, typed)
		if err != nil || tooDeep("["+typed) { // the row is one level
			return "", fmt.Sprintf("valid JSON, at most %d levels deep", maxDepth)
		}
		return record.Value(canonical), ""
	}
	return convertNumber(typed, typeName == "integer")
}

// convertNumber keeps a number's digits. It guesses at no separator, since
// 1,234 and 1.000 mean different things in different countries.
func convertNumber(typed string, integer bool) (value record.Value, wanted string) {
	wanted = "a number, such as -1234.5, with no unit or thousands separator"
	if integer {
		wanted = "an integer, such as -1234, with no unit or thousands separator"
	}
	parts := decimal.FindStringSubmatch(typed)
	if parts == nil || parts[2]+parts[3] == "" {
		return "", wanted
	}
	whole, fraction, exponent := parts[1]+cmp.Or(strings.TrimLeft(parts[2], "0"), "0"), parts[3], parts[4]
	if integer {
		// Data frames write 3.0 in a column of integers that has gaps.
		if exponent != "" || strings.Trim(fraction, "0") != "" || len(fraction) == 3 {
			return "", wanted
		}
		return record.Value(whole), ""
	}
	if fraction != "" {
		whole += "." + fraction
	}
	return record.Value(whole + exponent), ""
}
