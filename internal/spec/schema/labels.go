package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

// labelsKeyword stands beside an enum, and says what its values mean. Models are told in words instead.
const labelsKeyword = "x-labels"

// longList is the size in bytes of labels that some servers would enforce without showing them, were the field not described.
const longList = 512

// Label is one choice of a field.
type Label struct {
	Name        string   `json:"-"`
	Description string   `json:"description,omitempty"`
	Examples    []string `json:"examples,omitempty"`
}

// Meaning is the description and the examples on one line, or "".
func (l Label) Meaning() string {
	words := strings.Fields(l.Description)
	if len(l.Examples) > 0 {
		quoted := make([]string, len(l.Examples))
		for i, example := range l.Examples {
			quoted[i] = string(record.String(example))
		}
		words = append(words, "(for example: "+strings.Join(quoted, ", ")+")")
	}
	return strings.Join(words, " ")
}

// LabelReader returns the labels in the file that shorthand names with @.
type LabelReader func(name string) ([]Label, error)

func noLabelFiles(string) ([]Label, error) {
	return nil, errors.New("labels are read from a file only for a command line or a job file; list them here, as in a|b|c")
}

// labelKeywords continues the schema of a field whose choices are labels.
func labelKeywords(labels []Label, nullable bool) string {
	var values []string
	var meanings record.Record
	for _, label := range labels {
		if values = append(values, string(record.String(label.Name))); label.Meaning() != "" {
			encoded, _ := json.Marshal(label) // Strings always marshal.
			meanings = append(meanings, record.Field{Name: label.Name, Value: record.Value(encoded)})
		}
	}
	if nullable {
		values = append(values, "null")
	}
	keywords := `,"enum":[` + strings.Join(values, ",") + "]"
	switch {
	case meanings != nil:
		keywords += `,"` + labelsKeyword + `":` + string(meanings.JSON())
	case len(keywords) > longList:
		keywords += `,"description":"The label that fits best."`
	}
	return keywords
}

// labelsOf returns the choices of a field's schema, if it says what any of them means.
func labelsOf(field gjson.Result) (labels []Label) {
	meanings := field.Get(labelsKeyword).Map()
	for _, value := range field.Get("enum").Array() {
		if len(meanings) > 0 && value.Type != gjson.Null {
			meaning := meanings[value.String()]
			label := Label{Name: value.String(), Description: meaning.Get("description").String()}
			for _, example := range meaning.Get("examples").Array() {
				label.Examples = append(label.Examples, example.String())
			}
			labels = append(labels, label)
		}
	}
	return labels
}

// Guide takes what the labels of a schema's fields mean out of it, and puts that into words. With none, the guide is "".
func Guide(raw json.RawMessage) (rest json.RawMessage, guide string) {
	if !bytes.Contains(raw, []byte(`"`+labelsKeyword+`"`)) {
		return raw, ""
	}
	var words strings.Builder
	var strip func(name string, field record.Value) record.Value
	strip = func(name string, field record.Value) record.Value {
		if labels := labelsOf(gjson.Parse(string(field))); labels != nil {
			fmt.Fprintf(&words, "\nThe labels to choose from for %s:\n", record.String(name))
			for _, label := range labels {
				words.WriteString(strings.TrimSuffix("- "+label.Name+": "+label.Meaning(), ": ") + "\n")
			}
		}
		if !strings.HasPrefix(string(field), "{") {
			return field
		}
		var kept record.Record
		for _, keyword := range record.Parse([]byte(field)) {
			switch keyword.Name {
			case labelsKeyword:
				continue
			case "items":
				keyword.Value = strip(name, keyword.Value)
			case "properties":
				properties := record.Parse([]byte(keyword.Value))
				for i, property := range properties {
					properties[i].Value = strip(property.Name, property.Value)
				}
				keyword.Value = record.Value(properties.JSON())
			}
			kept = append(kept, keyword)
		}
		return record.Value(kept.JSON())
	}
	rest = json.RawMessage(strip("answer", record.Value(bytes.TrimSpace(raw))))
	return rest, strings.TrimSpace(words.String())
}
