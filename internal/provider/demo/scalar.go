package demo

import (
	"fmt"
	"math"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/spec/schema"

	"github.com/tranche/tranche/internal/data/record"
)

func (f *filler) number(r rules, whole bool) record.Value {
	low, high := math.Inf(-1), math.Inf(1)
	for _, bound := range r.all("minimum") {
		low = max(low, bound.Num)
	}
	for _, bound := range r.all("maximum") {
		high = min(high, bound.Num)
	}
	for _, bound := range r.all("exclusiveMinimum") {
		low = max(low, bound.Num+margin(bound.Num))
	}
	for _, bound := range r.all("exclusiveMaximum") {
		high = min(high, bound.Num-margin(bound.Num))
	}
	step := r.get("multipleOf").Num
	if step <= 0 || whole && step != math.Trunc(step) {
		step = 1
		for !whole && (high-low)/step < 10 && step > 1e-9 {
			step /= 10
		}
	}
	// The multiples of step that fit, from those nearest to 0.
	first, last := math.Ceil(low/step), math.Floor(high/step)
	first = max(first, min(0, last-100))
	last = min(last, first+100)
	n := (first + math.Floor(f.random.Float64()*(last-first+1))) * step
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', 15, 64), 64)
	return record.Value(strconv.FormatFloat(min(max(n, low), high), 'f', -1, 64))
}

// margin keeps a number clear of a bound that it must not touch.
func margin(bound float64) float64 { return max(1, math.Abs(bound)) * 1e-12 }

// insertedText matches a value that a template has put in as JSON, and not a key before one.
var insertedText = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(:?)`)

// quote takes the first words of the longest value in the prompt or, if it has none, its last word.
func (f *filler) quote() string {
	var longest string
	for _, found := range insertedText.FindAllStringSubmatch(f.asked, -1) {
		if value := gjson.Parse(found[1]).Str; found[2] == "" && len(value) > len(longest) {
			longest = value
		}
	}
	if words := strings.Fields(longest); len(words) > 0 {
		return strings.Join(words[:min(len(words), 5)], " ")
	}
	words := strings.Fields(placeholder + " " + f.asked)
	return words[len(words)-1]
}

func (f *filler) text(r rules, rank int) string {
	if strings.HasSuffix(r.get("description").Str, schema.QuoteDescription) {
		return f.quote()
	}
	switch day := rank%28 + 1; r.get("format").Str {
	case "date":
		return fmt.Sprintf("2000-01-%02d", day)
	case "date-time":
		return fmt.Sprintf("2000-01-%02dT00:00:00Z", day)
	case "time":
		return fmt.Sprintf("00:00:%02dZ", day-1)
	case "duration":
		return fmt.Sprintf("P%dD", rank+1)
	case "email", "idn-email":
		return fmt.Sprintf("placeholder%d@example.com", rank+1)
	case "hostname", "idn-hostname":
		return fmt.Sprintf("placeholder%d.example.com", rank+1)
	case "uri", "url", "iri", "uri-reference", "iri-reference":
		return fmt.Sprintf("https://example.com/placeholder/%d", rank+1)
	case "ipv4":
		return fmt.Sprintf("192.0.2.%d", day)
	case "ipv6":
		return fmt.Sprintf("2001:db8::%d", day)
	case "uuid":
		return fmt.Sprintf("00000000-0000-4000-8000-%012d", rank)
	}
	if pattern, err := syntax.Parse(r.get("pattern").Str, syntax.Perl); err == nil && r.get("pattern").Str != "" {
		var match strings.Builder
		for repeats := 1; repeats <= 200; repeats++ {
			match.Reset()
			f.match(&match, pattern, repeats)
			if length := utf8.RuneCountInString(match.String()); r.count(length, "minLength", "maxLength") <= length {
				break
			}
		}
		return match.String()
	}
	text := placeholder
	if rank > 0 {
		text = strconv.Itoa(rank+1) + " " + text
	}
	length := r.count(len(text), "minLength", "maxLength")
	return (text + strings.Repeat(".", max(0, length-len(text))))[:length]
}

// match writes a text that matches a pattern, taking each loop so many times where it may.
func (f *filler) match(out *strings.Builder, pattern *syntax.Regexp, repeats int) {
	times := 1
	switch pattern.Op {
	case syntax.OpLiteral:
		out.WriteString(string(pattern.Rune))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		out.WriteByte('x')
	case syntax.OpCharClass:
		out.WriteRune(f.member(pattern.Rune))
	case syntax.OpAlternate:
		f.match(out, pattern.Sub[f.random.IntN(len(pattern.Sub))], repeats)
		return
	case syntax.OpStar, syntax.OpPlus:
		times = repeats
	case syntax.OpRepeat:
		if times = max(pattern.Min, repeats); pattern.Max >= 0 {
			times = min(times, pattern.Max)
		}
	}
	for range times {
		for _, part := range pattern.Sub {
			if f.room--; f.room > 0 {
				f.match(out, part, repeats)
			}
		}
	}
}

// member picks from a class's pairs of bounds, a letter or a digit if it has one.
func (f *filler) member(ranges []rune) rune {
	for _, nice := range [][2]rune{{'a', 'z'}, {'A', 'Z'}, {'0', '9'}, {' ', utf8.MaxRune}, {0, ' '}} {
		for at := 0; at < len(ranges); at += 2 {
			if low, high := max(ranges[at], nice[0]), min(ranges[at+1], nice[1]); low <= high {
				return low + f.random.Int32N(min(high-low+1, 26))
			}
		}
	}
	return 'x'
}
