package service

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/record"
	"github.com/tranche/tranche/internal/text"
)

const (
	mostSpreads = 4
	mostShares  = 8
	// mostFieldsSeen bounds the work for answers that make up their own keys.
	mostFieldsSeen = 64
)

// Spread is how the answers in one field divide. Free text has none.
type Spread struct {
	// Field is "" for an answer that has no fields.
	Field string
	// Answers counts the values, a list's one by one, and Other those in none of the Shares.
	Answers int64
	Other   int64
	Shares  []Share
}

// Share counts the answers with one value, or in one range of numbers.
type Share struct {
	Value string
	Count int64
}

func spreads(schema []byte, sample []*ledger.Glimpsed) []Spread {
	var names []string
	values := map[string][]gjson.Result{}
	for _, item := range sample {
		fields := record.Parse(item.Output)
		if len(item.Output) > 0 && item.Output[0] != '{' {
			fields = record.Record{{Value: record.Value(item.Output)}}
		}
		for _, field := range fields {
			if !slices.Contains(names, field.Name) {
				if len(names) == mostFieldsSeen {
					continue
				}
				names = append(names, field.Name)
			}
			if value := gjson.Parse(string(field.Value)); value.IsArray() {
				values[field.Name] = append(values[field.Name], value.Array()...)
			} else {
				values[field.Name] = append(values[field.Name], value)
			}
		}
	}
	all, properties := []Spread{}, gjson.GetBytes(schema, "properties").Map()
	for _, name := range names {
		isChoice := properties[name].Get("enum").Exists() || properties[name].Get("items.enum").Exists()
		if spread := spreadOf(name, values[name], isChoice); len(spread.Shares) > 0 && len(all) < mostSpreads {
			all = append(all, spread)
		}
	}
	return all
}

func spreadOf(field string, values []gjson.Result, isChoice bool) Spread {
	spread, counts := Spread{Field: field, Answers: int64(len(values))}, map[string]int64{}
	var numbers []float64
	for _, value := range values {
		counts[cmp.Or(text.Line(value.String(), 80), value.Raw)]++
		if value.Type == gjson.Number && math.Abs(value.Num) < 1e300 {
			numbers = append(numbers, value.Num)
		}
	}
	numeric := 2*len(numbers) > len(values)
	switch {
	case numeric && len(counts) > mostShares:
		spread.Shares = ranges(numbers)
	case numeric || isChoice || 2*len(counts) <= len(values):
		order := func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }
		if numeric {
			order = func(a, b string) int {
				return cmp.Or(cmp.Compare(gjson.Parse(a).Num, gjson.Parse(b).Num), cmp.Compare(a, b))
			}
		}
		for _, value := range slices.SortedFunc(maps.Keys(counts), order)[:min(len(counts), mostShares)] {
			spread.Shares = append(spread.Shares, Share{value, counts[value]})
		}
	}
	spread.Other = spread.Answers
	for _, share := range spread.Shares {
		spread.Other -= share.Count
	}
	return spread
}

// ranges counts numbers in bands of equal width.
func ranges(numbers []float64) []Share {
	low, high := slices.Min(numbers), slices.Max(numbers)
	shares, width := make([]Share, mostShares), cmp.Or((high-low)/mostShares, 1)
	bound := func(i int) string {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(low+float64(i)*width, 'g', 4, 64), 64)
		return fmt.Sprint(rounded)
	}
	for i := range shares {
		shares[i].Value = bound(i) + " to " + bound(i+1)
	}
	for _, number := range numbers {
		shares[min(int((number-low)/width), mostShares-1)].Count++
	}
	return shares
}
