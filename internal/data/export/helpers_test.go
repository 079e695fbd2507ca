package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// reporter is what testing and rapid have in common.
type reporter interface {
	Helper()
	Fatal(args ...any)
}

func succeeded(input, output string) job.Item {
	return job.Item{State: job.ItemSucceeded, Input: json.RawMessage(input), Output: json.RawMessage(output)}
}

// tableOf numbers the items and, as a ledger may, yields them all through one variable.
func tableOf(columns []job.Column, schema string, items ...job.Item) Table {
	t := Table{Columns: columns, Rows: int64(len(items))}
	if schema != "" {
		t.OutputSchema = json.RawMessage(schema)
	}
	t.Items = func(yield func(*job.Item, error) bool) {
		var current job.Item
		for i := range items {
			current = items[i]
			if current.Row = int64(i + 1); !yield(&current, nil) {
				return
			}
		}
	}
	return t
}

func textColumns(names ...string) (columns []job.Column) {
	for _, name := range names {
		columns = append(columns, job.Column{Name: name, Type: "string"})
	}
	return columns
}

const sampleSchema = `{"type":"object","properties":{"label":{"enum":["bug","other"]},"score":{"type":"number"},"tags":{"type":"array"}}}`

// sample has an item that succeeded, one that failed and one that has not run.
func sample() Table {
	done := succeeded(`{"sku":"007","note":"a, \"b\"\r\n<é>"}`, `{"score":1,"label":"bug","tags":["x"]}`)
	done.Key, done.ID, done.Attempts, done.Model, done.TraceID, done.Artifacts = "k1", json.RawMessage(`"007"`), 1, "demo", "t1", []string{"a/b", "c"}
	done.Usage = job.Usage{InputTokens: 10, OutputTokens: 2, CacheReadTokens: 3, CacheWriteTokens: 4, Tokens: 12, ModelCalls: 1, ActiveSeconds: 0.25, CostUSD: new(price.USD(1500))}
	return tableOf(textColumns("sku", "note"), sampleSchema, done,
		job.Item{Key: "k2", State: job.ItemFailed, Input: json.RawMessage(`{"sku":"008","note":""}`), Attempts: 3, Error: &job.Fault{Code: "refused", Message: "no"}},
		job.Item{Key: "k3", State: job.ItemPending, Input: json.RawMessage(`{"sku":"009"}`)})
}

// generated has as many ordinary items as asked for, and holds only one at a time.
func generated(rows int64, note string) Table {
	t := sample()
	item := succeeded("", `{"label":"bug","score":0.5,"tags":[]}`)
	item.Key, item.TraceID, item.Model, item.Attempts = strings.Repeat("k", 64), strings.Repeat("t", 32), "openai/model", 1
	item.Usage = job.Usage{InputTokens: 120, OutputTokens: 14, Tokens: 134, ModelCalls: 1, ActiveSeconds: 0.731, CostUSD: new(price.USD(26400))}
	t.Rows, t.Items = rows, func(yield func(*job.Item, error) bool) {
		for item.Row = 1; item.Row <= rows; item.Row++ {
			if item.Input = fmt.Appendf(item.Input[:0], `{"sku":"%d","note":"%s"}`, item.Row, note); !yield(&item, nil) {
				return
			}
		}
	}
	return t
}

func written(t reporter, f Format, table Table) string {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, f, table); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func csvCells(t reporter, table Table) [][]string {
	t.Helper()
	cells, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(written(t, CSV, table), "\uFEFF"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return cells
}

func wantError(t *testing.T, err error, code problem.Code, word string) {
	t.Helper()
	if problem.CodeOf(err) != code || !strings.Contains(err.Error(), word) {
		t.Errorf("error %v with code %q, want %q and %q", err, problem.CodeOf(err), word, code)
	}
}
