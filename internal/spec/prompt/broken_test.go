package prompt

import (
	"strings"
	"testing"
)

func TestAPlaceholderThatLacksABraceIsFound(t *testing.T) {
	for source, want := range map[string]string{
		"Ticket {id}. Classify {text":          "column 23 of the template: {text has no closing brace",
		"Classify %{ TEXT) for {id}":           "{text has no closing",
		"Classify {txet now":                   "{text has no closing",
		"{due date and {id}":                   "{due date has no closing",
		`As in {"a": {text, "b": 1}, {id}`:     "{text has no closing",
		"Ticket {id}.\nClassify text}":         "line 2, column 14 of the template: text} has no opening brace",
		"Ticket {id}. Classify (due date }":    "due date} has no opening",
		`As in {"a": text}, "b": {id}}`:        "text} has no opening",
		"{id} Classify {text. Answer with id}": "column 15 of the template: {text has no closing",
		"Classify {text\n\nTicket: id}":        "{text has no closing",

		"{text} as {id, label, text}":              "",
		`{text} as {"id": 1, "tags": {"a": 2}}`:    "",
		"{text} as {id: 1, kind: text}":            "",
		"{text}: start with { as in {id: 1}":       "",
		"{text}: end with } and mind the pretext}": "",
		"func f() {\n\treturn text\n}\n{id}":       "",
		"{text} and {{name}}":                      "",
	} {
		template, err := Parse(source, []string{"id", "text", "due date"})
		if err != nil {
			t.Fatal(err)
		}
		if err := template.Broken(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", source, err, want)
		}
	}
}
