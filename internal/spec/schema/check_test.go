package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// outcome is the answer, or the mismatch's code.
func outcome(answer []byte, mismatch *Mismatch) string {
	if mismatch != nil {
		return mismatch.Code
	}
	return string(answer)
}

func TestCheckReadsOneValue(t *testing.T) {
	const invalid, a = "invalid_json", `{"a":1}`
	deep := strings.Repeat("[", 100) + strings.Repeat("]", 100)
	anything := compiled(t, "{}")
	for reply, want := range map[string]string{
		` { "z": 1.50, "a": [12345678901234567890123, "\u00e9\/<\u0001"] } `: `{"z":1.50,"a":[12345678901234567890123,"é/<\u0001"]}`,
		"```JSON\r\n" + a + "\r\n```":                                        a,
		"```" + a + "```":                                                    a,
		"````json5\n" + a + "\n````":                                         a,
		"```\ntrue\n```":                                                     "true",
		`<think>{"a":2}</think>` + "```\n" + a + "```":                       a,
		`{"a":2}` + "\n</think>" + a:                                         a,
		"{\"a\":\"</think>1 ```\"}":                                          "{\"a\":\"</think>1 ```\"}",
		`<think>x</think>{"a":"</think>"}`:                                   `{"a":"</think>"}`,
		deep:                                                                 deep,
		"[" + deep + "]":                                                     invalid,
		"":                                                                   invalid,
		"<think>" + a:                                                        invalid,
		a + "</think>":                                                       invalid,
		"Here: " + a:                                                         invalid,
		a + a:                                                                invalid,
		"```\n" + a:                                                          invalid,
		"```\n" + a + "\n```\n```\n" + a + "\n```": invalid,
		`{"a":1,}`:                   invalid,
		`{1:2}`:                      invalid,
		`[{"a":1,"\u0061":2}]`:       invalid,
		`NaN`:                        invalid,
		`1e999999999`:                invalid,
		`1e-99999999999999999999999`: invalid,
	} {
		if got := outcome(anything.Check(reply)); got != want {
			t.Errorf("%q gave %s, want %s", reply, got, want)
		}
	}
}

func TestCheckDropsOnlyNullsThatMeanAbsent(t *testing.T) {
	tree := compiled(t, `{"$ref":"#/$defs/node","$defs":{"node":{"type":"object","required":["id"],"additionalProperties":false,"properties":{
		"id":{"type":"integer"},"note":{"type":"string"},"free":{"type":["string","null"]},
		"kids":{"type":"array","items":{"$ref":"#/$defs/node"}},
		"byName":{"additionalProperties":{"$ref":"#/$defs/node"}},
		"next":{"anyOf":[{"$ref":"#/$defs/node"},{"type":"null"}]}}}}}`)
	for reply, want := range map[string]string{
		`{"note":null,"id":1,"free":null}`:                     `{"id":1,"free":null}`,
		`{"id":1,"kids":[{"id":2.0,"kids":null}],"next":null}`: `{"id":1,"kids":[{"id":2.0}],"next":null}`,
		`{"id":1,"next":{"id":2,"note":null}}`:                 `{"id":1,"next":{"id":2}}`,
		`{"id":1,"byName":{"a":{"id":2,"note":null}}}`:         `{"id":1,"byName":{"a":{"id":2}}}`,
		`{"id":null}`:            "schema_mismatch",
		`{"id":1,"other":null}`:  "schema_mismatch",
		`{"id":1,"kids":[null]}`: "schema_mismatch",
	} {
		if got := outcome(tree.Check(reply)); got != want {
			t.Errorf("%s gave %s, want %s", reply, got, want)
		}
	}
}

func manyLabels(count int) string {
	labels := make([]string, count)
	for i := range labels {
		labels[i] = fmt.Sprint("label_", i)
	}
	return "label: " + strings.Join(labels, "|")
}

func TestMessagesAreShortAndStable(t *testing.T) {
	for _, c := range [][3]string{
		{"a: int, b: x|y, c", `{"b":"z","a":"1"}`, `a: must be integer, not string; b: "z" is not one of "x", "y"; lacks the required "c"`},
		{"a", `{"a":"","z":1,"y":1,"x":1}`, `must not have "x", "y", "z"`},
		{"a: [int]", `{"a":["","","","",""]}`, "a.2: must be integer, not string; and 2 more"},
		{manyLabels(1000), `{"label":"` + strings.Repeat("x", 9000) + `"}`, "and 989 more"},
		{`{"type":"string","format":"date"}`, `"2026-02-30"`, "not a valid date"},
		{`{"pattern":"^[\\u0041-\\u005a]$"}`, `"a"`, "does not match the pattern"},
		{`{"maximum":9007199254740992}`, `9007199254740993`, "maximum"},
		{`{"items":{"anyOf":[{"type":"string"},{"type":"null"}]}}`, `[1]`, "0: fits no alternative: must be string, not number, or must be null"},
		{"a", `{"a":"","a":""}`, `the key "a" appears twice`},
		{"a", "{\n'a': 1}", `unexpected "'a': 1}" on line 2`},
		{"a", `{"a":"`, "ends before"},
	} {
		s := compiled(t, c[0])
		_, first := s.Check(c[1])
		if first == nil || !strings.Contains(first.Message, c[2]) || len(first.Message) > 400 {
			t.Errorf("%.40s gave %v, want %q", c[1], first, c[2])
			continue
		}
		for range 10 {
			if _, again := s.Check(c[1]); *again != *first {
				t.Fatalf("%v became %v", first, again)
			}
		}
	}
}

func TestCheckStep(t *testing.T) {
	const own = `{"properties":{"U":{"type":"string"}},"required":["U"]}`
	const list = `{"type":"object","additionalProperties":false,"properties":{"next":{"$ref":"#"}}}`
	spell := strings.NewReplacer("U", UnableField).Replace
	for _, c := range []struct{ spec, reply, want, unable string }{
		{"a: int", `{"U":null,"a":1}`, `{"a":1}`, ""},
		{"a: int", `{"a":1,"U":""}`, `{"a":1}`, ""},
		{"a: int", `{"U":"no file"}`, "", "no file"},
		{"a: int", `{"U":false}`, "schema_mismatch", ""},
		{"a: int", `[]`, "schema_mismatch", ""},
		{"a: int", `{`, "invalid_json", ""},
		{own, `{"U":""}`, `{}`, ""},
		{list, `{"next":{"next":null,"U":null},"U":null}`, `{"next":{}}`, ""},
	} {
		answer, unable, mismatch := compiled(t, spell(c.spec)).CheckStep(spell(c.reply))
		if got := outcome(answer, mismatch); got != c.want || unable != c.unable {
			t.Errorf("%s gave %s, %q", c.reply, got, unable)
		}
	}
}

func TestDropReasoning(t *testing.T) {
	for reply, want := range map[string]string{
		"\n<think>a</think>\n\nb </think>\n": "b </think>\n",
		" a <think>b</think>":                " a <think>b</think>",
		"it prints a stray </think>\nWhy?":   "it prints a stray </think>\nWhy?", "</think>\nb": "b",
		"a</think>b":  "a</think>b",
		"<thinking>a": "", "[THINK]a": "", "a</think>": "", "<think>a</think>\n<think>b": "",
		"[THINK]a[/THINK]b": "b", "a\n</think>\n\nb": "b", "<think>a</think><thinking>b</thinking> c": "c",

		"<think>a": "",
	} {
		if got := DropReasoning(reply); got != want {
			t.Errorf("%q gave %q", reply, got)
		}
	}
}

func TestRecordedReplies(t *testing.T) {
	data, err := os.ReadFile(testenv.Data(t, "cases/replies.json"))
	if err != nil {
		t.Fatal(err)
	}
	label, checked := compiled(t, "label"), 0
	for _, c := range gjson.ParseBytes(data).Array() {
		content := gjson.Get(c.Get("body").Str, "choices.0.message.content")
		if content.Type != gjson.String {
			continue
		}
		if answer, _ := label.Check(content.Str); string(answer) != c.Get("output|@ugly").Raw {
			t.Errorf("%s gave %s", c.Get("name"), answer)
		}
		checked++
	}
	if checked == 0 {
		t.Error("the file holds no reply with text")
	}
}

func FuzzCheck(f *testing.F) {
	f.Add("<think>a</think>```json\n{\"a\":null,\"b\":[{\"a\":null},1e3]}```")
	s := compiled(f, `{"properties":{"a":{"type":"integer"},"b":{"items":{"$ref":"#"}}}}`)
	f.Fuzz(func(t *testing.T, reply string) {
		if answer, mismatch := s.Check(reply); mismatch == nil && (!json.Valid(answer) || outcome(s.Check(string(answer))) != string(answer)) {
			t.Errorf("%q gave %s", reply, answer)
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	s := compiled(b, manyLabels(77)+", reason")
	for b.Loop() {
		if _, mismatch := s.Check(`{"label": "label_40", "reason": "The customer was charged twice for one order."}`); mismatch != nil {
			b.Fatal(mismatch)
		}
	}
}
