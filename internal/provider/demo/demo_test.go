package demo_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/provider/demo"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

func answer(t *testing.T, raw json.RawMessage, prompt string) string {
	t.Helper()
	response, err := demo.Model{}.Generate(t.Context(), &model.Request{Schema: raw, Messages: []model.Message{{Role: model.User, Text: prompt}}})
	if err != nil || response.Stop != model.Done || response.Usage.OutputTokens == 0 {
		t.Fatalf("got %+v: %v", response, err)
	}
	return response.Message.Text
}

func TestAnswersFitTheSchema(t *testing.T) {
	for _, spec := range []string{
		"label: billing|bug|other, reason, n?: int, tags: [a|b], sure: bool, share: number",
		`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":0.01}`,
		`{"type":"integer","minimum":-900,"maximum":-800,"multipleOf":7}`,
		`{"type":"string","pattern":"^[A-Z]{2}-\\d+(x|y)?$","minLength":7}`,
		`{"type":"string","maxLength":3}`,
		`{"type":"array","items":{"type":"string"},"minItems":5,"uniqueItems":true}`,
		`{"type":"array","items":{"enum":[1,2,3]},"minItems":3,"uniqueItems":true}`,
		`{"prefixItems":[{"format":"date"},{"format":"email"},{"format":"uuid"},{"format":"uri"},{"const":{"a":1}}]}`,
		`{"type":"object","minProperties":2,"additionalProperties":{"type":"integer"}}`,
		`{"allOf":[{"$ref":"#/$defs/a"},{"required":["b"]}],"$defs":{"a":{"properties":{"b":{"type":["null","boolean"]}}}}}`,
		`{"type":"object","properties":{"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]},"kids":{"type":"array","items":{"$ref":"#"}}},"required":["next","kids"]}`,
	} {
		raw, err := schema.Expand(spec)
		if err != nil {
			t.Fatal(err)
		}
		compiled, err := schema.Compile(raw)
		if err != nil {
			t.Fatal(err)
		}
		for row := range 20 {
			text := answer(t, raw, strconv.Itoa(row))
			if _, mismatch := compiled.Check(text); mismatch != nil || text != answer(t, raw, strconv.Itoa(row)) {
				t.Errorf("%s gave %s: %v", spec, text, mismatch)
				break
			}
		}
	}
}

func TestAnswersSayThatTheyArePlaceholders(t *testing.T) {
	raw, _ := schema.Expand("reason")
	for _, text := range []string{answer(t, nil, "hi"), answer(t, schema.WithUnable(raw), "hi")} {
		if !strings.Contains(text, "placeholder") || strings.Contains(text, schema.UnableField) {
			t.Errorf("got %s", text)
		}
	}
}
