package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/problem"
)

func expanded(t testing.TB, spec string) json.RawMessage {
	t.Helper()
	raw, err := Expand(spec)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func compiled(t testing.TB, spec string) *Schema {
	t.Helper()
	s, err := Compile(expanded(t, spec))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestExpand(t *testing.T) {
	for spec, want := range map[string]string{
		"z":                      `{"type":"string"}`,
		" z : Integer ,":         `{"type":"integer"}`,
		"z?: bool":               `{"type":["boolean","null"]}`,
		"z: b c | paid? | 10:30": `{"type":"string","enum":["b c","paid?","10:30"]}`,
		`z?: "a"|é`:              `{"type":["string","null"],"enum":["a","é",null]}`,
		`z: "a: b"|'c; d'`:       `{"type":"string","enum":["a: b","c; d"]}`,
		"z?: [a|b]":              `{"type":["array","null"],"items":{"type":"string","enum":["a","b"]}}`,
		"{z: quote}":             `{"type":"string","format":"quote"}`,
		`z: "{a"|b}`:             `{"type":"string","enum":["{a","b}"]}`,
		"z?: {a: x|y}":           `{"type":["object","null"],"properties":{"a":{"type":"string","enum":["x","y"]}},"required":["a"],"additionalProperties":false}`,
		"z: [{a, b?: [int]}]":    `{"type":"array","items":{"type":"object","properties":{"a":{"type":"string"},"b":{"type":["array","null"],"items":{"type":"integer"}}},"required":["a","b"],"additionalProperties":false}}`,
		"z: [[number]]":          `{"type":"array","items":{"type":"array","items":{"type":"number"}}}`,
	} {
		want = `{"type":"object","properties":{"z":` + want + `},"required":["z"],"additionalProperties":false}`
		if got := expanded(t, spec); string(got) != want {
			t.Errorf("%s gave %s, want %s", spec, got, want)
		}
	}
	if got := expanded(t, `{ "type": "number", "maximum": 1.50 }`); string(got) != `{"type":"number","maximum":1.50}` {
		t.Errorf("inline JSON gave %s", got)
	}
}

func TestBadSchemasAreExplained(t *testing.T) {
	onDisk := filepath.Join(t.TempDir(), "s.json")
	if err := os.WriteFile(onDisk, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	doubling := `{"$ref":"#/$defs/d0","$defs":{"d60":{}`
	for i := range 60 {
		doubling += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	for spec, want := range map[string]string{
		"":                        "empty",
		"a, n: intger":            `field 2 ("n: intger"): "intger" is not a type; did you mean "integer"?`,
		"tags: list":              `did you mean "[string]"?`,
		"tags: string[]":          `did you mean "[string]"?`,
		"label: billing, bug":     "a|b|c",
		"a, b, a: int":            `"a" is given twice`,
		"a: x||y":                 "choice 2 is empty",
		"a: x|x":                  "twice",
		"a: x|y b: int":           "comma",
		"a; b":                    "semicolon",
		"a: x|y; b":               "semicolon",
		"a: int?":                 "? after the name",
		"a: int|null":             "? after the name",
		"a: [x, y]":               "not closed",
		"count int":               "colon",
		": int":                   "no name",
		"schema.json":             "@schema.json",
		"{'label': 'string'}":     "no quotes around its names",
		"a: {b, c":                "not closed",
		"a: [{b, c: intger}]":     `its field 2 ("c: intger")`,
		"a: {b, b}":               `"b" is given twice`,
		"a: {}":                   "empty",
		"a: {b}?":                 "? after the name",
		"a: quotes":               `did you mean "quote"?`,
		`{"type":"quote"}`:        `"format": "quote"`,
		`{"label":"string"}`:      "would accept anything",
		`{"type":"text"}`:         `"text" is not one of`,
		`{"type":1,"type":2}`:     "twice",
		`{"minimum":1e999999999}`: "1,000 digits",
		`{"pattern":"^(?!a"}`:     "not a valid",
		`{"$ref":"#/$defs/none"}`: "#/$defs/none",
		`{"$ref":"other.json"}`:   `refers to "other.json"`,
		`{"$ref":"#"}`:            "loop",
		doubling + "}}":           "expand to over",
		`{"items":{"anyOf":[{"$ref":"#/items"}]}}`:                            "loop",
		`{"$ref":"file://` + filepath.ToSlash(onDisk) + `"}`:                  "never read a file",
		`{"type":"null","$schema":"file://` + filepath.ToSlash(onDisk) + `"}`: "never read a file",
	} {
		raw, err := Expand(spec)
		if err == nil {
			_, err = Compile(raw)
		}
		if problem.CodeOf(err) != problem.InvalidJob || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave %v, want %q", spec, err, want)
		}
	}
}

func TestFields(t *testing.T) {
	for _, c := range []struct {
		spec   string
		want   []Field
		closed bool
	}{
		{"z: a|b, n?: int, x: number, a: [bool], ok: bool", []Field{
			{"z", "string", false}, {"n", "integer", true}, {"x", "number", false}, {"a", "json", false}, {"ok", "boolean", false}}, true},
		{`{"$ref":"#/$defs/a b~1c","$defs":{"n":{"enum":[1,2]},"a b/c":{"type":"object","required":["y","x"],"allOf":[
			{"properties":{"y":{"$ref":"#/$defs/n"}}},{"properties":{"x":{"anyOf":[{"type":"string"},{"type":"null"}]},"w":{"const":0.5}}}]}}}`,
			[]Field{{"y", "integer", false}, {"x", "string", true}, {"w", "number", true}}, false},
		{`{"type":"object","unevaluatedProperties":false}`, []Field{}, true},
		{`{"type":"object","additionalProperties":false,"patternProperties":{"a":{}}}`, []Field{}, false},
		{`{"type":"array"}`, nil, false},
	} {
		if got, closed := Fields(expanded(t, c.spec)); !reflect.DeepEqual(got, c.want) || closed != c.closed {
			t.Errorf("%s gave %v, %v", c.spec, got, closed)
		}
	}
}

func TestWithUnableKeepsASchemaUsable(t *testing.T) {
	closed := `{"type":"object","properties":{"a":{"type":"integer"}},"required":["a"],"additionalProperties":false}`
	for _, spec := range []string{
		"a: int",
		`{"$ref":"#/$defs/x","$defs":{"x":` + closed + `}}`,
		`{"type":"object","allOf":[` + closed + `,{"properties":{}}]}`,
		`{"anyOf":[` + closed + `]}`,
	} {
		sent := WithUnable(expanded(t, spec))
		for reply, fits := range map[string]bool{
			`{"a":1}`: true, `{"a":1,"` + UnableField + `":"why"}`: true, `{"a":1,"b":2}`: false, `{"a":1,"` + UnableField + `":2}`: false,
		} {
			if _, mismatch := compiled(t, string(sent)).Check(reply); (mismatch == nil) != fits {
				t.Errorf("%s against %s gave %v", reply, sent, mismatch)
			}
		}
		if again := WithUnable(sent); string(again) != string(sent) {
			t.Errorf("a second time gave %s", again)
		}
	}
	if list := `{"type":"array"}`; string(WithUnable([]byte(list))) != list || WithUnable(nil) != nil {
		t.Error("a schema that is not for an object was changed")
	}
}

func FuzzShorthand(f *testing.F) {
	f.Add("label?: a|'b c', n: [[int]]\nreason")
	f.Fuzz(func(t *testing.T, spec string) {
		raw, err := Expand(spec)
		if err != nil || strings.HasPrefix(strings.TrimSpace(spec), "{") || !utf8.ValidString(spec) {
			return
		}
		if fields, closed := Fields(raw); len(fields) == 0 || !closed {
			t.Errorf("%q gave %s, which is not a closed object with fields", spec, raw)
		}
	})
}
