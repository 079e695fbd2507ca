package schema

import (
	"strings"
	"testing"
)

func TestWhatCanMeanOnlyOneThingIsAccepted(t *testing.T) {
	const (
		mismatch = "schema_mismatch"
		optional = `{"properties":{"brand":{"type":["string","null"]}}}`
		defaults = `{"properties":{"mood":{"type":"string","default":"calm"},"free":{"default":[1.50]},"odd":{"type":"string","default":null},
			"in":{"anyOf":[{"type":"null"},{"type":"object","properties":{"n":{"default":0}}}]}}}`
	)
	for _, c := range [][3]string{
		{"z: number, label: billing|bug", `{"z":1.50,"label":" Billing"}`, `{"z":1.50,"label":"billing"}`},
		{"tags?: [a|b]", `{"tags":["A","b"]}`, `{"tags":["a","b"]}`},
		{"stars: 1|2|3", `{"stars":2}`, `{"stars":"2"}`},
		{"unit: mW|MW", `{"unit":"MW"}`, `{"unit":"MW"}`},
		{"unit: mW|MW", `{"unit":"mw"}`, mismatch},
		{"label?: a|b", `{"label":"null"}`, mismatch},
		{"label: billing|bug", `{"label":"bill"}`, mismatch},
		{"n: int", `{"n":"2"}`, mismatch},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"anyOf":[{"const":"a"},{"type":"null"}]}`, `"A"`, `"a"`},
		{`{"anyOf":[{"const":"mW"},{"const":"MW"}]}`, `"mw"`, mismatch},
		{`topic: "Billing, refunds"|'a|b'|Don't know, why`, `{"topic":"Billing, refunds","why":""}`, `{"topic":"Billing, refunds","why":""}`},
		{`topic: ['a|b' | "c, d"]`, `{"topic":["a|b","c, d"]}`, `{"topic":["a|b","c, d"]}`},

		{optional, `{"Product":{"brand":"Acme"}}`, mismatch},
		{optional, `{"brand":null,"note":1}`, `{"brand":null,"note":1}`},
		{optional, `{}`, `{}`},
		{`{"properties":{"a":{"type":"string"}}}`, `{"z":1,"a":null}`, mismatch},
		{optional, `[THINK]hm[/THINK]{}`, `{}`},
		{`{"type":"object"}`, `{"any":1}`, `{"any":1}`},
		{`{"properties":{"a":{}},"additionalProperties":{"type":"number"}}`, `{"b":1}`, `{"b":1}`},

		{defaults, `{"mood":null,"in":{}}`, `{"in":{"n":0},"free":[1.50],"mood":"calm"}`},
		{defaults, `{"mood":"sad","free":null}`, `{"mood":"sad","free":null}`},
		{defaults, `{"Mood":"sad"}`, mismatch},

		{`{"pattern":"^(?!\\.)[\\p{L}.]+$"}`, `"zoë.b"`, `"zoë.b"`},
		{`{"pattern":"^(?!\\.)[a-z.]+$"}`, `".ann"`, mismatch},
		{`{"pattern":"^(.)\\1$"}`, `"aa"`, `"aa"`},
	} {
		if got := outcome(compiled(t, c[0]).Check(c[1])); got != c[2] {
			t.Errorf("%s for %s gave %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestABadDateTimeIsToldWhatItLacks(t *testing.T) {
	s := compiled(t, `{"format":"date-time"}`)
	for reply, want := range map[string]string{
		`"2025-03-01"`:           "lacks a time and a time zone",
		`"2025-03-01T09:30:00"`:  "lacks a time zone",
		`"2025-03-01T09:30Z"`:    "lacks seconds",
		`"2025-03-01 09:30"`:     "lacks a T before the time, seconds and a time zone",
		`"tomorrow"`:             "as in 2025-01-31T14:30:00Z",
		`"2025-02-30T09:30:00Z"`: "out of range",
	} {
		if _, mismatch := s.Check(reply); mismatch == nil || !strings.Contains(mismatch.Message, want) {
			t.Errorf("%s gave %v, want %q", reply, mismatch, want)
		}
	}
}
