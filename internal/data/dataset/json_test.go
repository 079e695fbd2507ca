package dataset

import (
	"slices"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tranche/tranche/internal/problem"
)

func TestJSON(t *testing.T) {
	const first, second = `{"sku":"k1","note":"bent"}`, `{"sku":"k2","note":"wet"}`
	runExamples(t, "t.jsonl", []example{
		{name: "blank lines and marks", content: byteOrderMark + first + "\r\n \r\n" + byteOrderMark + second, rows: twoRows},
		{name: "keys in another order", content: first + "\n" + `{ "note" : "wet", "sku" : "k2" }`, rows: twoRows},
		{name: "array called jsonl", content: "[" + first + ",\n" + second + "]", rows: twoRows, detected: "JSON array"},
		{name: "lines called json", file: "t.json", content: twoRows, rows: twoRows, detected: "JSON Lines"},
		{name: "indented objects", content: "{\n" + first[1:] + "\n{\n" + second[1:], rows: twoRows},
		{name: "digits", content: `{"a":18446744073709551617,"b":[2.50,-0,1e-400]}`, rows: `{"a":18446744073709551617,"b":[2.50,-0,1e-400]}`},
		{name: "escapes", content: `{"\u0061":"\u00e9\/\ud83d\ude00\u000a\u001F<"}`, rows: `{"a":"é/😀\n\u001f<"}`},
		{name: "missing keys stay missing", content: `{"a":null}` + "\n" + `{"b":{"z":1,"y":2}}`, rows: lines(`{"a":null}`, `{"b":{"z":1,"y":2}}`)},
		{name: "nested duplicate", content: first + "\n" + `{"a":{"b":1,"b":2}}`, refusal: []string{"line 2", `duplicate key "b"`}},
		{name: "two on a line", content: first + second, refusal: []string{"line 1", "broken JSON"}},
		{name: "cut", content: first + "\n" + second[:12], refusal: []string{"line 2", "truncated"}},
		{name: "not objects", content: "[1,2]\n" + first + "\n7", refusal: []string{"2 bad rows", "line 1", "line 3", "must be a JSON object"}},
		{name: "array cut", file: "t.json", content: "[\n" + first + ",\n" + second, refusal: []string{"line 3", "truncated"}},
		{name: "array without a comma", file: "t.json", content: "[\r\n" + first + "\r\n" + second + "]", refusal: []string{"line 3", "broken JSON"}},
		{name: "array with a bad row", file: "t.json", content: "[\n" + first + ",\n\n" + `{"a":1,"a":2}]`, refusal: []string{"line 4", "duplicate"}},
		{name: "two arrays", file: "t.json", content: "[" + first + "]\n[" + second + "]", refusal: []string{"line 2", "more after the end"}},
		{name: "wrapped array", file: "t.json", content: `{"count":1,"data":[` + first + "]}", refusal: []string{"one object", `"data"`}},
		{name: "empty array", file: "t.json", content: "[]", refusal: []string{"no rows"}},
	})
}

func TestReadPrompts(t *testing.T) {
	for _, c := range []struct {
		file, content string
		want, refusal []string
	}{
		{file: "p.txt", content: byteOrderMark + "# note\r\n Sort a list \r\n\r\n\"Use F#\"\rSort a list", want: []string{"Sort a list", `"Use F#"`, "Sort a list"}},
		{file: "p.txt", content: encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), byteOrderMark+"Définir\r\n"), want: []string{"Définir"}},
		{file: "p.json", content: `["# kept", " a\nb "]`, want: []string{"# kept", " a\nb "}},
		{file: "p.jsonl", content: "\"a\"\n\n\"{b}\"\n", want: []string{"a", "{b}"}},
		{file: "p.txt", content: "# only this\n", refusal: []string{"p.txt: line 1", "empty"}},
		{file: "p.txt", content: "a\nD\xe9finir\n", refusal: []string{"line 2", "UTF-8"}},
		{file: "p.json", content: "[]", refusal: []string{"line 1", "empty"}},
		{file: "p.json", refusal: []string{"line 1", "empty"}},
		{file: "p.json", content: "[\n\"a\",\n7\n]", refusal: []string{"line 3", "must be a string"}},
		{file: "p.json", content: "[\"a\",\n\" \"]", refusal: []string{"line 2", "empty"}},
		{file: "p.json", content: `{"prompts":["a"]}`, refusal: []string{"line 1", "array of strings"}},
		{file: "p.jsonl", content: "\"a\"\n{\"prompt\":\"b\"}\n", refusal: []string{"line 2", "must be a string"}},
		{file: "p.jsonl", content: "[\n\"a\"\n]", refusal: []string{"line 1", "must be a string, but this is ["}},
		{file: "p.jsonl", content: "\"a\"\nbare words\n", refusal: []string{"line 2", "double quotes"}},
	} {
		got, err := ReadPrompts(writeFile(t, t.TempDir(), c.file, c.content))
		if c.refusal != nil {
			wantError(t, err, problem.InvalidData, c.refusal...)
		} else if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%q gave %q, %v; want %q", c.content, got, err, c.want)
		}
	}
}

func TestStagePrompts(t *testing.T) {
	staged, err := StagePrompts(t.Context(), []string{"a {b}", "a {b}"})
	if err != nil {
		t.Fatal(err)
	}
	if got := dataOf(drain(t, staged)); got != lines(`{"prompt":"a {b}"}`, `{"prompt":"a {b}"}`) {
		t.Errorf("rows %s", got)
	}
	_, err = StagePrompts(t.Context(), nil)
	wantError(t, err, problem.InvalidData, "empty")
	_, err = StagePrompts(t.Context(), []string{"a", " "})
	wantError(t, err, problem.InvalidData, "prompt 2 is empty")
}
