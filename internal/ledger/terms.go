package ledger

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

// Term is something that items can be found by: a label in a field, a mark, or a band of confidence.
type Term struct {
	Field string       `json:"field,omitempty"`
	Label record.Value `json:"label,omitempty"`
	Mark  string       `json:"mark,omitempty"`
	Band  int          `json:"band,omitempty"`
}

// The terms of items that a person has had a say in.
var (
	CorrectedTerm = Term{Mark: "corrected"}
	ReviewedTerm  = Term{Mark: "reviewed"}
)

const (
	confidenceMark  = "confidence"
	confidenceBands = 200
)

// LabelsIn lists a value or, once each, a list's elements, spelt in one way.
func LabelsIn(value record.Value) (labels []record.Value) {
	parsed := gjson.Parse(string(value))
	elements := []gjson.Result{parsed}
	if parsed.IsArray() {
		elements = parsed.Array()
	}
	for _, element := range elements {
		label := record.Value(element.Raw)
		switch element.Type {
		case gjson.String:
			label = record.String(element.Str)
		case gjson.Number:
			label = record.Value(strconv.FormatFloat(element.Num, 'f', -1, 64))
		}
		if label != "" && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return labels
}

// LeastConfidence is that of the field that the model was least sure of.
func (i *Item) LeastConfidence() (least float64, known bool) {
	if len(i.Confidence) == 0 || i.ModelResult() == nil {
		return 0, false
	}
	return slices.Min(slices.Collect(maps.Values(i.Confidence))), true
}

func bandOf(confidence float64) Term {
	return Term{Mark: confidenceMark, Band: int(confidence * confidenceBands)}
}

// Terms lists those of an item's result in these fields, and its marks.
func (i *Item) Terms(fields []string) (terms []Term) {
	result := i.Result()
	for _, field := range fields {
		for _, label := range LabelsIn(FieldOf(result, field)) {
			terms = append(terms, Term{Field: field, Label: label})
		}
	}
	if i.IsReviewed() {
		terms = append(terms, ReviewedTerm)
	}
	if i.IsCorrected() {
		terms = append(terms, CorrectedTerm)
	}
	if least, known := i.LeastConfidence(); known {
		terms = append(terms, bandOf(least))
	}
	return terms
}
