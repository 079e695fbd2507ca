//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/provider/demo"
	"github.com/tranche/tranche/model"
)

// TestFeaturesInPairs holds that any two options work together, or are refused before anything is sent.
func TestFeaturesInPairs(t *testing.T) {
	t.Parallel()
	features := [][]string{
		{"--pack", "5"}, {"--dedupe"}, {"--agree", "90%"}, {"--votes", "3"}, {"--confidence"}, {"--delivery", "flex", "-m", "openai/gpt-5"}, {"--pilot", "4"},
		{"--split", "50", "--split-overlap", "10"}, {"--group-by", "kind", "-p", "Sort {rows}"}, {"--where", `kind != "k0"`, "--limit", "9"}, {"--id-field", "id"},
		{"--schema", "items: [{name, source: quote}]", "--explode", "items"}, {"--tool", "remember"}, {"--budget", "1usd", "--fallback-profile", "strong"},
		{"--output-table", "labels", "-o", "sqlite:out.db", "--id-field", "id"},
	}
	refused := map[string]string{
		"--pack --tool": "tools", "--schema --output-table": "one line for each row", "--agree --schema": "neither", "--agree --tool": "tools", "--agree --budget": "fallback",
		"--pack --votes": "votes", "--votes --confidence": "keep one", "--votes --tool": "tools", "--votes --schema": "choice", "--confidence --schema": "choice",
		"--split --output-table": "Pieces and groups have none", "--group-by --output-table": "Pieces and groups have none", "--split --group-by": "counted twice",
	}
	table := "id,kind,text\n"
	for row := range 12 {
		table += fmt.Sprintf("r%d,k%d,%s\n", row, row%3, strings.Repeat(fmt.Sprint("Order ", row%8, " came late. "), 14))
	}
	for i, first := range features {
		for _, second := range features[i+1:] {
			name := first[0] + " " + second[0]
			t.Run(name, func(t *testing.T) {
				u := begin(t)
				u.write("rows.csv", table)
				u.provider.answer(func(r *request) reply {
					schema := []byte(r.Get("response_format.json_schema.schema").Raw)
					made, _ := demo.Model{}.Generate(t.Context(), &model.Request{Schema: schema, Messages: []model.Message{{Text: r.Prompt}}})
					return reply{Text: made.Message.Text}
				})
				line := slices.Concat([]string{"run", "rows.csv", "-p", "Sort {text}", "--schema", "label: a|b", "-o", "out.csv", "--json"}, first, second)
				if reason := refused[name]; reason != "" {
					u.run(2, line...).says(reason)
					u.sent(0)
					return
				}
				u.json(0, line...).has(fields{"counts.failed": 0})
				batch := u.json(0, line...)
				equal(u, "whether rows were answered", batch.Get("counts.succeeded").Int() >= 2, true)
				u.booksAgree(batch)
				u.run(0, "check")
			})
		}
	}
}
