package results

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

const (
	// maxFields bounds the work for answers that make up their own keys.
	maxFields = 64
	// A field with more values than this, or longer ones, is free text. Its numbers are rounded instead.
	maxValues, maxValueBytes = 2000, 500
)

// answerCounts counts the values of each field, in the order in which the fields first came.
type answerCounts []*fieldCounts

type fieldCounts struct {
	name                      string
	answers                   int64
	values                    map[string]int64
	numbers                   map[float64]int64
	freeText, isList, hasText bool
}

func (c *answerCounts) add(output []byte) {
	fields := record.Parse(output)
	if len(output) > 0 && output[0] != '{' {
		fields = record.Record{{Value: record.Value(output)}}
	}
	for _, field := range fields {
		at := slices.IndexFunc(*c, func(f *fieldCounts) bool { return f.name == field.Name })
		if at < 0 && len(*c) < maxFields {
			at, *c = len(*c), append(*c, &fieldCounts{name: field.Name, values: map[string]int64{}, numbers: map[float64]int64{}})
		}
		if at < 0 {
			continue
		}
		value := gjson.Parse(string(field.Value))
		if !value.IsArray() {
			(*c)[at].add(value)
			continue
		}
		(*c)[at].isList = true
		for _, element := range value.Array() {
			(*c)[at].add(element)
		}
	}
}

func (f *fieldCounts) add(value gjson.Result) {
	f.answers++
	f.hasText = f.hasText || value.Type == gjson.String
	if number := value.Num; value.Type == gjson.Number && math.Abs(number) < 1e300 {
		if len(f.numbers) >= maxValues {
			number = roundTo4(number)
		}
		f.numbers[number]++
		return
	}
	switch words := cmp.Or(value.String(), value.Raw); {
	case f.values[words] > 0:
		f.values[words]++
	case len(f.values) < maxValues && len(words) <= maxValueBytes:
		f.values[strings.Clone(words)] = 1
	default:
		f.freeText = true
	}
}

func (c answerCounts) clone() (copied answerCounts) {
	for _, field := range c {
		f := *field
		f.values, f.numbers = maps.Clone(f.values), maps.Clone(f.numbers)
		copied = append(copied, &f)
	}
	return copied
}

// roundTo4 keeps four significant digits.
func roundTo4(number float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'g', 4, 64), 64)
	return rounded
}
