package document

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

type sample struct {
	Text   string            `json:"prompt_text"`
	Count  *int              `json:"count"`
	Share  float64           `json:"share"`
	Flag   bool              `json:"flag"`
	Env    map[string]string `json:"env"`
	Inner  []sample          `json:"inner"`
	Hidden string            `json:"-"`
}

func decode(name, source string) (got sample, err error) {
	d, err := Parse(name, []byte(source))
	if err == nil {
		err = d.Locate(d.Decode(&got, Options{}))
	}
	return got, err
}

func TestScalarsAreWhatTheirFieldsTake(t *testing.T) {
	for source, want := range map[string]sample{
		"":                                                          {},
		"# nothing\n":                                               {},
		"count:\nflag: ~":                                           {},
		"prompt_text: no\nflag: Yes":                                {Text: "no", Flag: true},
		"prompt_text: 0123456\ncount: 010":                          {Text: "0123456", Count: new(10)},
		"prompt_text: 12e4567\ncount: 1e3":                          {Text: "12e4567", Count: new(1000)},
		"prompt_text: 2026-01-02\nshare: .5":                        {Text: "2026-01-02", Share: 0.5},
		"count: 9_007_199_254_740_993":                              {Count: new(9007199254740993)},
		"prompt_text: |\r\n  a\r\n  b\r\n":                          {Text: "a\nb\n"},
		"%YAML 1.2\n---\nflag: on\n...\n":                           {Flag: true},
		"{prompt_text: a, count: 4.0,}":                             {Text: "a", Count: new(4)},
		`{"prompt_text": 1.10, "env": {"A": true}}`:                 {Text: "1.10", Env: map[string]string{"A": "true"}},
		"env:\n  A: 1.10\n  B:\n  on: off\n  7: 0x1F":               {Env: map[string]string{"A": "1.10", "B": "", "on": "off", "7": "0x1F"}},
		"inner:\n- &a {share: 1, flag: true}\n- <<: *a\n  share: 2": {Inner: []sample{{Share: 1, Flag: true}, {Share: 2, Flag: true}}},
	} {
		if got, err := decode("f.yaml", source); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", source, got, err)
		}
	}
}

// A prompt is part of its batch's identity, so every character counts.
func TestTextKeepsItsBlankSpace(t *testing.T) {
	for source, want := range map[string]string{
		"Sort it #note":              "Sort it",
		"'Sort it' #1":               "Sort it",
		"|-\n  Answer: \n":           "Answer: ",
		"|\n  \tif a:\n     b\n":     "\tif a:\n   b\n",
		"\"a\tb\"\nflag: true":       "a\tb",
		"\n  one\n   - two # note\n": "one - two",
	} {
		if got, err := decode("f.yaml", "prompt_text: "+source); got.Text != want || err != nil {
			t.Errorf("%q gave %q, %v", source, got.Text, err)
		}
	}
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range [][3]string{
		{"f.yaml", "inner:\n- flag: true\n- cuont: 1", `f.yaml line 3: inner[1]: unknown field "cuont"; did you mean "count"?`},
		{"f.yaml", "prompt: a", `did you mean "prompt_text"?`},
		{"f.yaml", "Hidden: a", "unknown field"},
		{"f.yaml", "flag: true\n\nflag: true", `line 3: duplicate key "flag", first given on line 1`},
		{"f.yaml", "count: 1,000", "line 1: count: must be a number, not 1,000"},
		{"f.yaml", "count: 1.5", "whole number"},
		{"f.yaml", "count: 1e30", "out of range"},
		{"f.yaml", "share: .inf", "must be a number"},
		{"f.yaml", "flag: maybe", "true or false"},
		{"f.yaml", "inner: a", "must be a list"},
		{"f.yaml", "- a", "must be a mapping"},
		{"f.yaml", "prompt_text: {text}", "must be text, not a mapping; put it in quotes"},
		{"f.yaml", "flag: true\nprompt_text: Say: {text}", "line 2: this is not valid YAML"},
		{"f.yaml", "prompt_text: {a} and {b}", "in quotes"},
		{"f.yaml", "prompt_text: @file", "in quotes"},
		{"f.yaml", "prompt_text: !approved\nflag: true", "in quotes"},
		{"f.yaml", "flag: true\nprompt_text: !approved\n", "line 2: YAML reads !approved as a tag"},
		{"f.yaml", "prompt_text: ! grep -q TODO f", "YAML reads ! as a tag"},
		{"f.yaml", "prompt_text: Sort {text} as ticket #{id}\nflag: true", "line 1: YAML would drop the text from # on"},
		{"f.yaml", "inner:\n- prompt_text: Fix issue #12", "line 2: YAML would drop"},
		{"f.yaml", "env: {PORT:8001}", "a space after the colon"},
		{"f.yaml", "flag: true\nprompt_text: a\u2028b", "line 2: this is not valid YAML"},
		{"f.yaml", "flag: true\nprompt_text: a\x1b", "line 2: this is not valid YAML"},
		{"f.yaml", "prompt_text: \"open\nflag: true\ncount: 1", "line 1: this is not valid YAML"},
		{"f.yaml", "prompt_text: *.go", "in quotes"},
		{"f.yaml", `prompt_text: "C:\data"`, "backslash"},
		{"f.yaml", "env:\n\tA: b", "spaces, not tabs"},
		{"f.yaml", "flag: true\n---\nflag: false", "line 3: a second YAML document"},
		{"f.yaml", "inner: &a [*a]", "no anchor"},
		{"f.yaml", "flag: true\nprompt_text: caf\xe9", "line 2: this is not UTF-8"},
		{"f.yaml", "flag:\u00a0true\ncount: 1", "no-break space"},
		{"f.json", "```json\n{}\n```", "line 1: this is a Markdown code fence"},
		{"f.yaml", laughs, "aliases expanded"},
		{"f.yaml", strings.Repeat("#", MaxBytes+1), "1 MiB"},
		{"f.yaml", "a: " + strings.Repeat("[", 50_000), "100 levels"},
		{"f.yaml", strings.Repeat("- ", 50_000), "100 levels"},
		{"f.json", strings.Repeat("[", 50_000), "100 levels"},
		{"f.json", "{\n\"count\": \"4\"}", `f.json line 2: count: must be a number, not the text "4"`},
		{"f.json", `{"prompt_text": true}`, "must be text"},
		{"f.json", "{\"flag\": true,\n\"flag\": true}", "line 2: duplicate key"},
		{"f.json", "{\n\"flag\": true,\n}", "no comma may follow"},
		{"f.json", "{\n// why\n}", "no comments"},
		{"f.json", `{"prompt_text": "D:\data"}`, "backslash"},
		{"f.json", "{'a': 1}", "double quotes"},
		{"f.json", "{\n\"flag\": true\n", "line 2: this is not valid JSON: it ends too soon"},
		{"f.json", "{}\n{}", "line 2"},
	} {
		if _, err := decode(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.50q gave %v, want %q", c[1], err, c[2])
		}
	}
}

func TestALongYAMLListIsRead(t *testing.T) {
	if got, err := decode("f.yaml", "inner:\n"+strings.Repeat("- flag: true\n", 15_000)); len(got.Inner) != 15_000 || err != nil {
		t.Errorf("got %d entries, %v", len(got.Inner), err)
	}
}

func TestJSONKeepsOrderAndDigits(t *testing.T) {
	for source, want := range map[string]string{
		"z: 1.50\na: [123456789012345678901, 1e3, +1, 007, no, True, ~, '1', 2026-01-02, !!str 5]": `{"z":1.50,"a":[123456789012345678901,1e3,1,"007","no",true,null,"1","2026-01-02","5"]}`,
		"type: [string, null]\nrequired: [2024]\nadditionalProperties: no":                         `{"type":["string","null"],"required":["2024"],"additionalProperties":false}`,
		"enum: [1, true]\ntype: string":                                                            `{"enum":["1","true"],"type":"string"}`,
		`{"type": null, "required": [-0.0, "\u00e9"]}`:                                             `{"type":null,"required":[-0.0,"é"]}`,
	} {
		if got, err := JSON("f", []byte(source)); string(got) != want {
			t.Errorf("%q gave %s, %v", source, got, err)
		}
	}
}

func TestLocateFindsAFieldOrWhatHoldsIt(t *testing.T) {
	d, err := Parse("f", []byte("a: 1\nsteps:\n- name: x\n- name: y\n  on:\n    max: 0\n"))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"on.max": "f line 6: steps[1].on.max: bad", "run": "f line 4: steps[1].run: bad"} {
		if got := d.Locate(Under(Index("steps", 1), Faultf(path, "bad"))); got.Error() != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestReadTextTakesWhatWindowsSaves(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("é\r\nb")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "prompt.txt")
	for _, content := range []string{"é\nb", "\ufeffé\r\nb", wide} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadText(path); got != "é\nb" || err != nil {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add("a: &x [1, {b: 'c'}]\nd: |\n  e\n? f\n: *x\n<<: {g: !!str 1.}")
	f.Fuzz(func(t *testing.T, source string) {
		if got, err := JSON("f", []byte(source)); err == nil && !json.Valid(got) {
			t.Errorf("%q gave %s", source, got)
		}
	})
}
