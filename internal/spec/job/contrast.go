package job

import (
	"encoding/json"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

// Difference is one place at which two definitions differ. A side that lacks it is null.
type Difference struct {
	// Field is a path, such as prompt_template or steps[1].params.temperature.
	Field  string          `json:"field"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

// Contrast lists what gives a later plan another fingerprint, with the values on both sides.
func (p *Plan) Contrast(version string, later *Plan, laterVersion string) []Difference {
	return appendDifferences([]Difference{}, "", gjson.ParseBytes(p.identity(version).JSON()), gjson.ParseBytes(later.identity(laterVersion).JSON()))
}

func appendDifferences(changes []Difference, path string, before, after gjson.Result) []Difference {
	switch {
	case before.Raw == after.Raw:
	case before.IsObject() && after.IsObject():
		was, now := before.Map(), after.Map()
		if path != "" {
			path += "."
		}
		for _, field := range record.Parse([]byte(after.Raw)) {
			changes = appendDifferences(changes, path+field.Name, was[field.Name], now[field.Name])
		}
		for _, field := range record.Parse([]byte(before.Raw)) {
			if !now[field.Name].Exists() {
				changes = appendDifferences(changes, path+field.Name, was[field.Name], gjson.Result{})
			}
		}
	case before.IsArray() && after.IsArray() && len(before.Array()) == len(after.Array()) && before.Get("0").IsObject():
		for i, element := range after.Array() {
			changes = appendDifferences(changes, path+"["+strconv.Itoa(i)+"]", before.Array()[i], element)
		}
	default:
		changes = append(changes, Difference{path, rawOf(before), rawOf(after)})
	}
	return changes
}

func rawOf(value gjson.Result) json.RawMessage {
	if !value.Exists() {
		return nil
	}
	return json.RawMessage(value.Raw)
}
