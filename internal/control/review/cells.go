package review

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

// check returns a value as its field's schema spells it.
func check(field Field, value record.Value) (record.Value, error) {
	checked, err := field.Check(value)
	if err == nil {
		return checked, nil
	}
	if field.Choices == nil || field.IsList {
		return "", fmt.Errorf("%s cannot be %q: %w", field.Title(), text.Clip(value.Text(), 80), err)
	}
	var choices []string
	for _, choice := range field.Choices {
		choices = append(choices, choice.Text())
	}
	return "", fmt.Errorf("%s cannot be %q; %s", field.Title(), text.Clip(value.Text(), 80), text.Suggest(value.Text(), choices))
}

// readCell makes a field's value of what a person typed: the first reading of it that fits.
func readCell(field Field, cell string) (record.Value, error) {
	cell = plain(cell)
	readings, err := readingsOf(field, cell)
	for _, reading := range readings {
		if value, err := field.Check(reading); err == nil {
			return value, nil
		}
	}
	switch {
	case err != nil:
		return "", err
	case cell == "":
		return "", fmt.Errorf("%s cannot be empty", field.Title())
	}
	return check(field, readings[0])
}

func readingsOf(field Field, cell string) (readings []record.Value, _ error) {
	switch {
	case cell == "" && field.IsList:
		return []record.Value{"[]", record.Null}, nil
	case cell == "":
		return []record.Value{record.Null, `""`}, nil
	case field.Type == "string" && field.Choices == nil:
		return []record.Value{record.String(cell)}, nil
	case field.IsList && cell[0] != '[':
		return []record.Value{listOf(field, cell), record.Value(cell)}, nil
	}
	if at := slices.IndexFunc(field.Choices, func(choice record.Value) bool { return choice.Text() == cell }); at >= 0 && !field.IsList {
		return field.Choices[at : at+1], nil
	}
	// A spreadsheet respells a choice such as 007 or 1-2 as soon as it is typed.
	if spelt := slices.DeleteFunc(slices.Clone(field.Choices), func(choice record.Value) bool { return !isSpelling(cell, choice) }); len(spelt) == 1 && !field.IsList {
		return spelt, nil
	}
	switch truth, isTruth := truthOf(cell, true); {
	case field.Type == "boolean" && isTruth:
		readings = append(readings, truth)
	case field.Type == "integer" || field.Type == "number":
		numbers := numbersIn(cell)
		if len(numbers) > 1 && field.Type == "number" && !json.Valid([]byte(cell)) {
			return nil, fmt.Errorf("%s: %q could be %s or %s; write one of those", field.Title(), cell, numbers[0].value(), numbers[1].value())
		}
		for _, number := range numbers {
			readings = append(readings, number.value())
		}
	case field.Type == "json" && json.Valid([]byte(cell)):
		readings = append(readings, record.Value(cell))
	}
	if readings = append(readings, record.String(cell)); strings.EqualFold(cell, string(record.Null)) {
		readings = append(readings, record.Null)
	}
	return readings, nil
}

// listOf reads elements with commas or semicolons between them.
func listOf(field Field, cell string) record.Value {
	var elements []string
	for word := range strings.FieldsFuncSeq(cell, func(r rune) bool { return r == ',' || r == ';' || r == '\n' }) {
		if word = strings.TrimSpace(word); word != "" {
			elements = append(elements, string(record.String(word)))
		}
	}
	if slices.Contains(field.Choices, record.String(cell)) {
		elements = []string{string(record.String(cell))}
	}
	return record.Value("[" + strings.Join(elements, ",") + "]")
}
