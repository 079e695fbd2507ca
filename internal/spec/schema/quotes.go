package schema

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

// quoteFormat marks a string that must stand in the row's text. A schema cannot judge that, so it passes any.
var quoteFormat = &jsonschema.Format{Name: "quote", Validate: func(any) error { return nil }}

// QuoteDescription is how a model is told that a field is a quote.
const QuoteDescription = "One unbroken passage, copied word for word from the given text."

func mayQuote(raw []byte) bool { return bytes.Contains(raw, []byte(`"quote"`)) }

// ForModel returns a schema as a model is given it. Providers refuse a format that they do not know, so a quote is described instead.
func ForModel(raw json.RawMessage) json.RawMessage {
	if !mayQuote(raw) {
		return raw
	}
	if rewritten, changed := describeQuotes(gjson.ParseBytes(raw)); changed {
		return json.RawMessage(rewritten)
	}
	return raw
}

func describeQuotes(value gjson.Result) (_ record.Value, changed bool) {
	if value.Type != gjson.JSON {
		return record.Value(value.Raw), false
	}
	var members record.Record
	var elements []string
	isQuote := false
	for key, member := range value.ForEach {
		if key.Str == "format" && member.Str == quoteFormat.Name {
			isQuote = true
			continue
		}
		inner, rewritten := describeQuotes(member)
		members, elements, changed = append(members, record.Field{Name: key.Str, Value: inner}), append(elements, string(inner)), changed || rewritten
	}
	if value.IsArray() {
		return record.Value("[" + strings.Join(elements, ",") + "]"), changed
	}
	if isQuote {
		members.Set("description", record.String(strings.TrimSpace(value.Get("description").Str+" "+QuoteDescription)))
	}
	return record.Value(members.JSON()), changed || isQuote
}

// Quote is a string of an answer whose type is quote.
type Quote struct {
	// Pointer is where it is in the answer, as in /items/0/source. Field is the same for every element of a list: /items//source.
	Pointer, Field string
	Text           string
}

// HasQuotes says whether an answer may hold any.
func (s *Schema) HasQuotes() bool { return s != nil && s.hasQuotes }

// Quotes lists those of an answer, in order.
func (s *Schema) Quotes(answer []byte) (quotes []Quote) {
	if !s.HasQuotes() {
		return nil
	}
	var walk func(all []*jsonschema.Schema, value gjson.Result, pointer, field jsontext.Pointer)
	walk = func(all []*jsonschema.Schema, value gjson.Result, pointer, field jsontext.Pointer) {
		all = applying(all, value)
		if value.Type == gjson.String && slices.ContainsFunc(all, isQuote) {
			quotes = append(quotes, Quote{string(pointer), string(field), value.Str})
		}
		if value.Type != gjson.JSON || all == nil {
			return
		}
		for key, member := range value.ForEach {
			var inner []*jsonschema.Schema
			for _, part := range all {
				if value.IsArray() {
					inner = append(inner, subschemas(itemSchema(part, int(key.Num)))...)
				} else {
					inner = append(inner, schemasOf(part, key.Str)...)
				}
			}
			token := key.Str
			if value.IsArray() {
				token = strconv.Itoa(int(key.Num))
			}
			walk(inner, member, pointer.AppendToken(token), field.AppendToken(key.Str))
		}
	}
	walk(subschemas(s.root), gjson.ParseBytes(answer), "", "")
	return quotes
}

func isQuote(s *jsonschema.Schema) bool { return s.Format != nil && s.Format.Name == quoteFormat.Name }

// applying lists the parts of schemas that apply to a value. Of alternatives it takes one that fits, and no quote if another does.
func applying(schemas []*jsonschema.Schema, value gjson.Result) (all []*jsonschema.Schema) {
	for _, s := range schemas {
		for _, part := range parts(s) {
			all = append(all, part)
			if part.If == nil && part.AnyOf == nil && part.OneOf == nil {
				continue
			}
			held, err := parse(value.Raw)
			if err != nil {
				continue
			}
			if part.If != nil && part.If.Validate(held.value) == nil {
				all = append(all, applying(subschemas(part.Then), value)...)
			} else if part.If != nil {
				all = append(all, applying(subschemas(part.Else), value)...)
			}
			var chosen []*jsonschema.Schema
			for _, one := range subschemas(part.AnyOf, part.OneOf) {
				if (chosen == nil || slices.ContainsFunc(chosen, isQuote)) && one.Validate(held.value) == nil {
					chosen = applying(subschemas(one), value)
				}
			}
			all = append(all, chosen...)
		}
	}
	return all
}
