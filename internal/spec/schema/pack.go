package schema

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

// packedRoot names a row's schema among the definitions of a pack's.
const packedRoot = "row_answer"

var localReference = regexp.MustCompile(`"\$ref":"#(/[^/"]*)?["/]`)

// Packed returns the schema of a reply that answers several rows, each by raw or, if that is nil, in text.
func Packed(raw json.RawMessage) json.RawMessage {
	answer, root := record.Value(`{"type":"string"}`), record.Record{}
	if found, err := parse(string(raw)); err == nil {
		answer, root = hoist(string(found.compact))
	}
	root.Set("type", `"object"`)
	root.Set("properties", `{"answers":{"type":"array","items":{"type":"object","properties":{"row":{"type":"integer"},"answer":`+answer+
		`},"required":["row","answer"],"additionalProperties":false}}}`)
	root.Set("required", `["answers"]`)
	root.Set("additionalProperties", "false")
	return root.JSON()
}

// hoist parts a schema into what may be nested and what must stay at the root, so that its references still hold.
func hoist(compact string) (nested record.Value, root record.Record) {
	if !strings.HasPrefix(compact, "{") {
		return record.Value(compact), nil
	}
	refersToItself := false
	compact = localReference.ReplaceAllStringFunc(compact, func(reference string) string {
		if strings.HasSuffix(reference, "#/$defs/") || strings.HasSuffix(reference, "#/definitions/") {
			return reference
		}
		refersToItself = true
		return strings.Replace(reference, "#", "#/$defs/"+packedRoot, 1)
	})
	var rest record.Record
	for _, field := range record.Parse([]byte(compact)) {
		switch field.Name {
		case "$schema", "$id", "$defs", "definitions":
			root = append(root, field)
		default:
			rest = append(rest, field)
		}
	}
	if !refersToItself {
		return record.Value(rest.JSON()), root
	}
	written, _ := root.Get("$defs")
	definitions := record.Parse([]byte(written))
	definitions.Set(packedRoot, record.Value(rest.JSON()))
	root.Set("$defs", record.Value(definitions.JSON()))
	return `{"$ref":"#/$defs/` + packedRoot + `"}`, root
}

// Unpack finds, in the reply to a pack of so many rows, all the answers that are
// given for each, as JSON. They are joined by their numbers, which start at 1.
func Unpack(reply string, rows int) ([][]string, *Mismatch) {
	whole := unfence(reply)
	if !gjson.Valid(whole) {
		if whole = unfence(DropReasoning(reply)); !gjson.Valid(whole) {
			return nil, &Mismatch{"invalid_json", "the reply is not valid JSON"}
		}
	}
	list := gjson.Parse(whole)
	if list.IsObject() {
		list = list.Get("answers")
	}
	if !list.IsArray() {
		return nil, &Mismatch{"schema_mismatch", "the reply has no list of answers"}
	}
	// The places before the first row and after the last show a model that counts otherwise.
	answers := make([][]string, rows+2)
	for _, element := range list.ForEach {
		row, err := strconv.Atoi(element.Get("row").String())
		if answer := element.Get("answer"); err == nil && answer.Exists() && 0 <= row && row <= rows+1 {
			answers[row] = append(answers[row], answer.Raw)
		}
	}
	if answers[0] != nil && answers[rows] == nil || answers[rows+1] != nil && answers[1] == nil {
		return nil, &Mismatch{"schema_mismatch", "the reply numbers its answers otherwise than the rows are numbered"}
	}
	return answers[1 : rows+1], nil
}
