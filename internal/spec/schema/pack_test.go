package schema

import (
	"fmt"
	"testing"
)

func TestAPacksSchemaKeepsItsReferences(t *testing.T) {
	for raw, answers := range map[string][2]string{
		``:                    {`"text"`, `1`},
		`{"type": "integer"}`: {`1`, `"1"`},
		`{"$ref": "#/$defs/n", "$defs": {"n": {"type": "integer"}}}`:                                                                       {`1`, `"1"`},
		`{"type": "object", "properties": {"child": {"$ref": "#"}}, "additionalProperties": false}`:                                        {`{"child":{"child":{}}}`, `{"child":{"answers":[]}}`},
		`{"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"$ref": "#/properties/a"}}}`:                                    {`{"b":true}`, `{"b":[]}`},
		`{"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#/definitions/n"}, "definitions": {"n": {"const": 1}}}`: {`[1]`, `[2]`},
	} {
		root, err := compile(Packed([]byte(raw)))
		if err != nil {
			t.Fatalf("%s: %v", raw, err)
		}
		for i, answer := range answers {
			reply, _ := parse(`{"answers":[{"row":1,"answer":` + answer + `}]}`)
			if err := root.Validate(reply.value); (err == nil) != (i == 0) {
				t.Errorf("%s judges %s: %v", raw, answer, err)
			}
		}
	}
}

func TestAnswersAreJoinedByTheirNumbers(t *testing.T) {
	const refused = "[]"
	for reply, want := range map[string]string{
		`{"answers":[{"row":2,"answer":"b"},{"row":1,"answer":"a"}]}`:                     `[["a"] ["b"]]`,
		"<think>so</think>```json\n[{\"row\":\"2\",\"answer\":{}}]\n```":                  `[[] [{}]]`,
		`{"answers":[{"row":1,"answer":1},{"row":1,"answer":2},{"row":99,"answer":3},4]}`: `[[1 2] []]`,
		`{"answers":[{"answer":1},{"row":1.5,"answer":2},{"row":2}]}`:                     `[[] []]`,
		`{"answers":[{"row":0,"answer":1},{"row":1,"answer":2}]}`:                         refused,
		`{"answers":[{"row":2,"answer":1},{"row":3,"answer":2}]}`:                         refused,
		`{"answers":[{"row":1,"answer":1},{"row":2,"ans`:                                  refused,
		`{"label":"a"}`: refused,
	} {
		if answers, mismatch := Unpack(reply, 2); fmt.Sprint(answers) != want || (mismatch != nil) != (want == refused) {
			t.Errorf("%s gave %s and %v, want %s", reply, answers, mismatch, want)
		}
	}
}
