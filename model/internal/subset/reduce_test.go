package subset

import (
	"fmt"
	"strings"
	"testing"
)

func TestReduce(t *testing.T) {
	object := func(properties, required string) string {
		return `{"type":"object","properties":{` + properties + `},"required":[` + required + `],"additionalProperties":false}`
	}
	const bounded, text = `"n":{"type":"integer","minimum":1}`, `{"type":"string"}`
	many := func(count int, schema string) string {
		properties := make([]string, count)
		for i := range properties {
			properties[i] = fmt.Sprintf(`"p%d":%s`, i, schema)
		}
		return `{"properties":{` + strings.Join(properties, ",") + `}}`
	}
	recursive := object(`"kids":{"type":"array","items":{"$ref":"#"}}`, `"kids"`)
	for name, c := range map[string]struct {
		dialect      Dialect
		schema, want string
	}{
		"optional becomes nullable": {OpenAI(), `{"properties":{"b":` + text + `}}`, object(`"b":{"anyOf":[`+text+`,{"type":"null"}]}`, `"b"`)},
		"optional stays":            {Anthropic(), `{"properties":{"b":` + text + `}}`, object(`"b":`+text, "")},
		"open stays open":           {Gemini(), `{"properties":{"b":` + text + `}}`, `{"type":"object","properties":{"b":` + text + `},"required":[]}`},
		"bound is kept":             {OpenAI(), object(bounded, `"n"`), object(bounded, `"n"`)},
		"bound is described":        {Anthropic(), object(bounded, `"n"`), object(`"n":{"type":"integer","description":"(minimum: 1)"}`, `"n"`)},
		"length is described":       {Gemini(), `{"type":"string","description":"Name","maxLength":9}`, `{"type":"string","description":"Name (maxLength: 9)"}`},
		"length is kept":            {Compatible(), object(`"s":{"type":"string","maxLength":9}`, `"s"`), object(`"s":{"type":"string","maxLength":9}`, `"s"`)},
		"lookahead is described":    {OpenAI(), object(`"s":{"type":"string","pattern":"(?=a)"}`, `"s"`), object(`"s":{"type":"string","description":"(pattern: \"(?=a)\")"}`, `"s"`)},
		"oneOf and const":           {Gemini(), `{"oneOf":[{"const":"a"},{"enum":[1,null]}]}`, `{"anyOf":[{"type":"string","enum":["a"]},{"anyOf":[{"type":"number","enum":[1]},{"type":"null"}]}]}`},
		"keywords as names":         {OpenAI(), object(`"if":`+text+`,"pattern":`+text, `"if","pattern"`), object(`"if":`+text+`,"pattern":`+text, `"if","pattern"`)},
		"choices or null": {
			Anthropic(), object(`"c":{"type":["string","null"],"description":"Kind","enum":["a","b",null]}`, `"c"`),
			object(`"c":{"description":"Kind","anyOf":[{"type":"string","enum":["a","b"]},{"type":"null"}]}`, `"c"`),
		},
		"a type with no choice": {Gemini(), `{"type":["integer","null"],"enum":[1,2.5]}`, `{"anyOf":[{"type":"integer","enum":[1]}]}`},
		"definitions": {
			Gemini(), `{"items":{"$ref":"#/definitions/a"},"definitions":{"a":` + text + `}}`, `{"type":"array","items":{"$ref":"#/$defs/a"},"$defs":{"a":` + text + `}}`,
		},
		"recursion is kept":  {OpenAI(), recursive, recursive},
		"recursion":          {Anthropic(), recursive, ""},
		"a list at the root": {OpenAI(), `{"items":` + text + `}`, ""},
		"a map":              {OpenAI(), `{"type":"object","additionalProperties":` + text + `}`, ""},
		"any value":          {OpenAI(), object(`"v":{}`, `"v"`), ""},
		"a condition":        {Gemini(), `{"type":"string","not":{"const":""}}`, ""},
		"25 optional":        {Anthropic(), many(25, text), ""},
		"17 unions":          {Anthropic(), many(17, `{"type":["string","null"]}`), ""},
		"1,002 choices":      {OpenAI(), many(501, `{"enum":[1,2]}`), ""},
	} {
		if got := c.dialect.Reduce(c.schema); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestClaudeTakesSchema(t *testing.T) {
	for name, want := range map[string]bool{
		"claude-3-5-haiku-latest": false, "claude-sonnet-4-20250514": false, "claude-sonnet-4-5": true, "us.anthropic.claude-opus-5-5": true,
	} {
		if ClaudeTakesSchema(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
