package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// maxShown bounds each text on a page. The API and exports have them whole.
const maxShown = 20_000

// templateFunctions all return plain strings, so that everything is escaped.
func templateFunctions() template.FuncMap {
	return template.FuncMap{
		"number": text.Number[int64], "count": text.Count[int64], "rough": text.Rough, "duration": text.Duration, "size": size,
		"cost": cost, "dollars": price.Rough, "percent": text.Percent, "portion": portion, "line": text.Line, "whole": whole, "pretty": pretty,
		"fields": record.Parse, "join": strings.Join, "link": amend, "pairs": pairs, "finished": finished, "confidence": confidenceOf,
		"choices": choicesIn, "span": func(r job.Range) float64 { return r.High - r.Low }, "odd": func(n int) bool { return n%2 == 1 },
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

// confidenceOf is "" for a field that has none.
func confidenceOf(item *job.Item, field string) string {
	if share, known := item.Confidence[field]; known {
		return text.Percent(share)
	}
	return ""
}

func choicesIn(field preflight.Field) (labels []string) {
	for _, choice := range field.Choices {
		labels = append(labels, record.Value(choice).Text())
	}
	return labels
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

// pairs gives a template more than one argument.
func pairs(namesAndValues ...any) map[string]any {
	named := map[string]any{}
	for i := 0; i+1 < len(namesAndValues); i += 2 {
		named[fmt.Sprint(namesAndValues[i])] = namesAndValues[i+1]
	}
	return named
}
