package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// maxShown bounds each text on a page. The API and exports have them whole.
const maxShown = 20_000

// templateFunctions all return plain strings, so that everything is escaped.
func templateFunctions() template.FuncMap {
	return template.FuncMap{
		"number": text.Number[int64], "count": text.Count[int64], "rough": text.Rough, "duration": text.Duration, "size": size,
		"cost": cost, "dollars": price.Rough, "percent": text.Percent, "portion": portion, "line": text.Line, "whole": whole, "worded": worded, "wordedError": wordedError, "pretty": pretty,
		"fields": record.Parse, "join": strings.Join, "link": link, "pairs": pairs, "finished": finished, "question": question, "longest": longest,
		"int64": func(n int) int64 { return int64(n) },
		"add":   func(a, b int64) int64 { return a + b },
		"ago":   func(t time.Time) string { return text.Ago(t, time.Now()) },
		"iso":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"stamp": func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") },
		"value": func(raw json.RawMessage) record.Value { return record.Value(raw) },

		"exportFormats": func() []exportFormat { return exportFormats },
	}
}

func finished(c job.Counts) int64 { return c.Finished() }

// question is what an attempt was asked: its prompt, or the correction that followed a bad answer.
func question(attempt *transcript.Attempt) (asked string) {
	for _, event := range attempt.Events {
		if event.Kind == "prompt" && attempt.Pack == nil {
			return event.Text
		}
	}
	if attempt.Request == nil {
		return ""
	}
	for _, message := range attempt.Request.Messages {
		if len(message.ToolCalls) > 0 && asked != "" {
			break
		}
		if message.Role == model.User && message.Text != "" {
			asked = message.Text
		}
	}
	return asked
}

// longest picks the field that says most of a row.
func longest(row json.RawMessage) (value record.Value) {
	for _, field := range record.Parse(row) {
		if len(field.Value) > len(value) {
			value = field.Value
		}
	}
	return value
}

func cost(amount *price.USD) string {
	if amount == nil {
		return "unknown"
	}
	if *amount >= price.Dollar/1000 {
		return amount.String()
	}
	return price.Rough(amount.Dollars())
}

func portion(part, all int64) float64 { return float64(part) / float64(max(all, 1)) }

// whole shows a text with its line ends, and spells out characters that would hide or reorder others.
func whole(s string) string {
	return text.Printable(text.Clip(strings.ReplaceAll(s, "\r\n", "\n"), maxShown))
}

// pretty indents JSON, and leaves any other text as it is.
func pretty(data any) string {
	raw := fmt.Appendf(nil, "%s", data)
	var indented bytes.Buffer
	if len(raw) > maxShown || json.Indent(&indented, raw, "", "  ") != nil {
		return whole(string(raw))
	}
	return whole(indented.String())
}

// link adds the pairs of names and values that are not empty to a path.
func link(path string, parameters ...any) string {
	query := url.Values{}
	for name, value := range pairs(parameters...) {
		if written := fmt.Sprint(value); written != "" {
			query.Set(name, written)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// pairs gives a template more than one argument.
func pairs(namesAndValues ...any) map[string]any {
	named := map[string]any{}
	for i := 0; i+1 < len(namesAndValues); i += 2 {
		named[fmt.Sprint(namesAndValues[i])] = namesAndValues[i+1]
	}
	return named
}
