package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// Expand turns shorthand such as "label: a|b, score?: int", or a JSON Schema
// written out, into a compact JSON Schema with its keys in the order given.
func Expand(spec string) (json.RawMessage, error) {
	spec = strings.TrimSpace(spec)
	if !strings.HasPrefix(spec, "{") {
		expanded, err := expandShorthand(spec)
		return expanded, problem.Default(problem.InvalidJob, err)
	}
	inline, err := parse(spec)
	if err != nil {
		return nil, problem.New(problem.InvalidJob, `the schema is not valid JSON: %w; shorthand has no braces, as in "label: a|b, reason"`, err)
	}
	return inline.compact, nil
}

var (
	fileName = regexp.MustCompile(`(?i)^[^,|]+\.(json|ya?ml)$`)
	// otherList is how other languages write a list's type.
	otherList    = regexp.MustCompile(`(?i)^(list|array)\b|\[\]$`)
	missingColon = regexp.MustCompile(`[|\[\]{}="]|\s(int|integer|bool|boolean|str)$`)
)

func expandShorthand(spec string) (json.RawMessage, error) {
	if fileName.MatchString(spec) {
		return nil, fmt.Errorf("the schema %q looks like a file's name; to read it, write @%s", spec, strings.TrimPrefix(spec, "@"))
	}
	var properties record.Record
	var required []string
	seen := map[string]bool{}
	for _, field := range splitUnquoted(spec, ",\n") {
		if field = strings.TrimSpace(field); field == "" {
			continue
		}
		name, property, err := expandField(field)
		if err == nil && seen[name] {
			err = fmt.Errorf("%q is given twice; remove or rename one", name)
		}
		if err != nil {
			return nil, fmt.Errorf("schema field %d (%q): %w", len(properties)+1, text.Clip(field, 60), err)
		}
		seen[name] = true
		properties = append(properties, record.Field{Name: name, Value: record.Value(property)})
		required = append(required, string(record.String(name)))
	}
	if properties == nil {
		return nil, errors.New(`the schema is empty; list the answer's fields, as in "label: a|b, reason"`)
	}
	return fmt.Appendf(nil, `{"type":"object","properties":%s,"required":[%s],"additionalProperties":false}`,
		properties.JSON(), strings.Join(required, ",")), nil
}

// quotedChoice matches a whole choice in quotes, and what ends it.
var quotedChoice = regexp.MustCompile(`^[ \t]*("[^"\n]*"|'[^'\n]*')[ \t\r]*(?:[|,\]\n]|$)`)

// splitUnquoted splits at any of the separators that is not inside a choice in quotes.
func splitUnquoted(s, separators string) (pieces []string) {
	from := 0
	for at := 0; at < len(s); at++ {
		if at == 0 || strings.IndexByte(":|[", s[at-1]) >= 0 {
			if match := quotedChoice.FindStringSubmatchIndex(s[at:]); match != nil {
				at += match[3] - 1
			}
		}
		if strings.IndexByte(separators, s[at]) >= 0 {
			pieces, from = append(pieces, s[from:at]), at+1
		}
	}
	return append(pieces, s[from:])
}

func expandField(field string) (name, property string, err error) {
	name, kind, typed := strings.Cut(field, ":")
	name, nullable := strings.CutSuffix(strings.TrimSpace(name), "?")
	name = strings.TrimSpace(name)
	switch {
	case name == "":
		return "", "", errors.New("it has no name")
	case strings.Contains(name, ";"):
		return "", "", errSemicolon
	case missingColon.MatchString(name):
		return "", "", errors.New(`write a name, then a colon and its type, as in "count: int" or "label: a|b"`)
	case !typed:
		kind = "string"
	case strings.Count(kind, "[") > maxDepth/2:
		return "", "", errors.New("its lists are nested too deep")
	}
	property, err = expandType(strings.TrimSpace(kind), nullable)
	return name, property, err
}

// typeName gives JSON Schema's name for a type of the shorthand, or "".
func typeName(word string) string {
	switch strings.ToLower(word) {
	case "string", "str":
		return "string"
	case "int", "integer":
		return "integer"
	case "number", "float":
		return "number"
	case "bool", "boolean":
		return "boolean"
	}
	return ""
}

var (
	errNullable  = errors.New(`to allow null, put ? after the name, as in "score?: int"`)
	errSemicolon = errors.New("put a comma between fields, not a semicolon; a choice that holds one goes in quotes")
)

func expandType(kind string, nullable bool) (string, error) {
	opening := func(name string) string {
		if nullable {
			return `{"type":["` + name + `","null"]`
		}
		return `{"type":"` + name + `"`
	}
	switch {
	case typeName(kind) != "":
		return opening(typeName(kind)) + "}", nil
	case typeName(strings.TrimSuffix(kind, "?")) != "" || strings.HasSuffix(kind, "]?"):
		return "", errNullable
	case strings.HasPrefix(kind, "["):
		inner, closed := strings.CutSuffix(kind[1:], "]")
		if !closed {
			return "", errors.New("its [ is not closed; a list is written [string], [int] or [a|b]")
		}
		items, err := expandType(strings.TrimSpace(inner), false)
		return opening("array") + `,"items":` + items + "}", err
	case len(splitUnquoted(kind, "|")) > 1:
		values, err := enumValues(kind)
		if nullable {
			values = append(values, "null")
		}
		return opening("string") + `,"enum":[` + strings.Join(values, ",") + "]}", err
	}
	hint, nearest := "", text.Nearest(kind, []string{"string", "int", "integer", "number", "bool", "boolean"})
	if otherList.MatchString(kind) {
		nearest = "[string]"
	}
	if nearest != "" {
		hint = fmt.Sprintf("did you mean %q? ", nearest)
	}
	return "", fmt.Errorf("%q is not a type; %sthe types are string, int, number, bool, a list such as [string], and choices such as a|b|c",
		text.Clip(kind, 60), hint)
}

// enumValues returns the choices as JSON strings.
func enumValues(choices string) ([]string, error) {
	values := splitUnquoted(choices, "|")
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	if len(values) == 2 && slices.Contains(values, "null") && typeName(values[0])+typeName(values[1]) != "" {
		return nil, errNullable
	}
	seen := map[string]bool{}
	for i, value := range values {
		quoted := len(value) > 1 && strings.IndexByte(`"'`, value[0]) >= 0 && value[len(value)-1] == value[0]
		if quoted {
			value = value[1 : len(value)-1]
		}
		switch {
		case value == "":
			return nil, fmt.Errorf("choice %d is empty; remove the extra |", i+1)
		case !quoted && strings.Contains(value, ";"):
			return nil, errSemicolon
		case !quoted && strings.Contains(value, ": "):
			return nil, fmt.Errorf("the choice %q looks like another field; put a comma between fields", text.Clip(value, 60))
		case seen[value]:
			return nil, fmt.Errorf("the choice %q is given twice; remove one", text.Clip(value, 60))
		}
		seen[value] = true
		values[i] = string(record.String(value))
	}
	return values, nil
}
