package schema_test

import (
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/spec/schema"
)

func TestClosedFields(t *testing.T) {
	for spec, want := range map[string]string{
		"label: b|a, why, urgent: bool, n: int, tags: [a|b]": `label "b" "a"; urgent true false; `,
		"label?: a|b, ok?: bool":                             `label "a" "b" null; ok true false null; `,
		`{"properties":{"l":{"$ref":"#/$defs/L"},"any":{}},"$defs":{"L":{"type":"integer","enum":[1,2,"x"]}}}`:           `l 1 2; `,
		`{"properties":{"l":{"anyOf":[{"const":"a","description":"first"},{"enum":["b","a"]},{"type":"null"}]}}}`:        `l "a"first "b" null; `,
		`{"properties":{"open":{"anyOf":[{"const":"a"},{"type":"string"}]}},"allOf":[{"properties":{"k":{"const":1}}}]}`: `k 1; `,
		`{"enum":["a","b"]}`: "",
	} {
		raw, err := schema.Expand(spec)
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		for _, field := range schema.ClosedFields(raw) {
			got.WriteString(field.Name)
			for _, choice := range field.Choices {
				got.WriteString(" " + string(choice.Value) + choice.Description)
			}
			got.WriteString("; ")
		}
		if got.String() != want {
			t.Errorf("%s has the closed fields %s, not %s", spec, got.String(), want)
		}
	}
}
