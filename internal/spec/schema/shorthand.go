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
func Expand(spec string) (json.RawMessage, error) { return ExpandWith(spec, noLabelFiles) }

// ExpandWith is Expand for shorthand that may take a field's choices from a file, as in "label: @intents.csv".
func ExpandWith(spec string, read LabelReader) (json.RawMessage, error) {
	spec = strings.TrimSpace(spec)
	if !strings.HasPrefix(spec, "{") || bracedShorthand.MatchString(spec) {
		expanded, err := expandShorthand(spec, read)
		return expanded, problem.Default(problem.InvalidJob, err)
	}
	inline, err := parse(spec)
	if err != nil {
		return nil, problem.New(problem.InvalidJob, `the schema is not valid JSON: %w; shorthand has no quotes around its names, as in "label: a|b, reason"`, err)
	}
	return inline.compact, nil
}

var (
	fileName = regexp.MustCompile(`(?i)^[^,|]+\.(json|ya?ml)$`)
	// bracedShorthand tells {a, b: int} from JSON, also as Python prints it.
	bracedShorthand = regexp.MustCompile(`^\{\s*[^\s"'}]`)
	labelFile       = regexp.MustCompile(`:\s*@`)
	// otherList is how other languages write a list's type.
	otherList    = regexp.MustCompile(`(?i)^(list|array)\b|\[\]$`)
	missingColon = regexp.MustCompile(`[|\[\]{}="]|\s(int|integer|bool|boolean|str)$`)
)

func expandShorthand(spec string, read LabelReader) (json.RawMessage, error) {
	if fileName.MatchString(spec) && !labelFile.MatchString(spec) {
		return nil, fmt.Errorf("the schema %q looks like a file's name; to read it, write @%s", spec, strings.TrimPrefix(spec, "@"))
	}
	if nesting(spec) > maxDepth/3 {
		return nil, errors.New("the schema's objects are nested too deep")
	}
	if !strings.HasPrefix(spec, "{") {
		spec = "{" + spec + "}"
	}
	expanded, err := expandObject(spec, "schema field", `{"type":"object"`, read)
	return json.RawMessage(expanded), err
}

// nesting is how deep the braces of s go.
func nesting(s string) (deepest int) {
	depth := 0
	for _, c := range s {
		switch c {
		case '{':
			depth++
		case '}':
			depth--
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

// expandObject expands fields in braces. Its errors call each a noun.
func expandObject(braced, noun, opening string, read LabelReader) (string, error) {
	spec, closed := strings.CutSuffix(braced[1:], "}")
	if !closed {
		return "", errors.New("its { is not closed; an object is written {name, amount: number}")
	}
	var properties record.Record
	var required []string
	seen := map[string]bool{}
	for _, field := range splitUnquoted(spec, ",\n") {
		if field = strings.TrimSpace(field); field == "" {
			continue
		}
		name, property, err := expandField(field, read)
		if err == nil && seen[name] {
			err = fmt.Errorf("%q is given twice; remove or rename one", name)
		}
		if err != nil {
			return "", fmt.Errorf("%s %d (%q): %w", noun, len(properties)+1, text.Clip(field, 60), err)
		}
		seen[name] = true
		properties = append(properties, record.Field{Name: name, Value: record.Value(property)})
		required = append(required, string(record.String(name)))
	}
	if properties == nil {
		return "", errors.New(`the schema is empty; list the answer's fields, as in "label: a|b, reason"`)
	}
	return fmt.Sprintf(`%s,"properties":%s,"required":[%s],"additionalProperties":false}`,
		opening, properties.JSON(), strings.Join(required, ",")), nil
}

// quotedChoice matches a whole choice in quotes, and what ends it.
var quotedChoice = regexp.MustCompile(`^[ \t]*("[^"\n]*"|'[^'\n]*')[ \t\r]*(?:[|,\]}\n]|$)`)

// splitUnquoted splits at any of the separators that is not inside a choice in quotes, or an object.
func splitUnquoted(s, separators string) (pieces []string) {
	from, depth := 0, 0
	for at := 0; at < len(s); at++ {
		if at == 0 || strings.IndexByte(":|[", s[at-1]) >= 0 {
			if match := quotedChoice.FindStringSubmatchIndex(s[at:]); match != nil {
				at += match[3] - 1
			}
		}
		switch {
		case s[at] == '{' && startsType(s[:at]):
			depth++
		case s[at] == '}' && depth > 0:
			depth--
		case depth == 0 && strings.IndexByte(separators, s[at]) >= 0:
			pieces, from = append(pieces, s[from:at]), at+1
		}
	}
	return append(pieces, s[from:])
}

// startsType says whether a type may follow a text. Any other brace is part of a choice.
func startsType(before string) bool {
	before = strings.TrimRight(before, " \t\r\n")
	return strings.HasSuffix(before, ":") || strings.HasSuffix(before, "[")
}

func expandField(field string, read LabelReader) (name, property string, err error) {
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
	case strings.Count(strings.Split(kind, "{")[0], "[") > maxDepth/2:
		return "", "", errors.New("its lists are nested too deep")
	}
	property, err = expandType(strings.TrimSpace(kind), nullable, read)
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

func expandType(kind string, nullable bool, read LabelReader) (string, error) {
	opening := func(name string) string {
		if nullable {
			return `{"type":["` + name + `","null"]`
		}
		return `{"type":"` + name + `"`
	}
	switch {
	case typeName(kind) != "":
		return opening(typeName(kind)) + "}", nil
	case strings.EqualFold(kind, quoteFormat.Name):
		return opening("string") + `,"format":"quote"}`, nil
	case typeName(strings.TrimSuffix(kind, "?")) != "" || kind == "quote?" || strings.HasSuffix(kind, "]?") || strings.HasSuffix(kind, "}?"):
		return "", errNullable
	case strings.HasPrefix(kind, "{"):
		return expandObject(kind, "its field", opening("object"), read)
	case strings.HasPrefix(kind, "["):
		inner, closed := strings.CutSuffix(kind[1:], "]")
		if !closed {
			return "", errors.New("its [ is not closed; a list is written [string], [int] or [a|b]")
		}
		items, err := expandType(strings.TrimSpace(inner), false, read)
		return opening("array") + `,"items":` + items + "}", err
	case len(splitUnquoted(kind, "|")) > 1:
		values, err := enumValues(kind)
		if nullable {
			values = append(values, "null")
		}
		return opening("string") + `,"enum":[` + strings.Join(values, ",") + "]}", err
	case strings.HasPrefix(kind, "@"):
		labels, err := read(strings.TrimSpace(kind[1:]))
		return opening("string") + labelKeywords(labels, nullable) + "}", err
	}
	hint, nearest := "", text.Nearest(kind, []string{"string", "int", "integer", "number", "bool", "boolean", "quote"})
	if otherList.MatchString(kind) {
		nearest = "[string]"
	}
	if nearest != "" {
		hint = fmt.Sprintf("did you mean %q? ", nearest)
	}
	return "", fmt.Errorf("%q is not a type; %sthe types are string, int, number, bool, quote, a list such as [string], an object such as {a, b: int}, and choices such as a|b|c or @FILE",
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
