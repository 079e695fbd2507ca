package agree

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// publicRows reads each distinct text of some files, with a column that stands for the model's answer.
func publicRows(tb testing.TB, column string, files ...string) (rows []Row) {
	seen := map[string]bool{}
	for _, name := range files {
		file, err := os.Open(testenv.Data(tb, name))
		if err != nil {
			tb.Fatal(err)
		}
		records, err := csv.NewReader(file).ReadAll()
		if file.Close(); err != nil {
			tb.Fatal(err)
		}
		text, label := slices.Index(records[0], "text"), slices.Index(records[0], column)
		for _, record := range records[1:] {
			if !seen[record[text]] {
				seen[record[text]], rows = true, append(rows, Row{Columns: []string{record[text]}, Answer: []string{record[label]}})
			}
		}
	}
	return rows
}

// withVectors adds the embeddings of a JSON file that has one for each text.
func withVectors(tb testing.TB, rows []Row) []Row {
	var vectors map[string][]float32
	content, err := os.ReadFile(os.Getenv("TRANCHE_TEST_VECTORS"))
	if err != nil || json.Unmarshal(content, &vectors) != nil {
		tb.Skip("TRANCHE_TEST_VECTORS names no file of embeddings")
	}
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].Vector = vectors[rows[i].Columns[0]]
	}
	return rows
}

// BenchmarkCallsAvoided runs each public table with a new seed in each iteration.
func BenchmarkCallsAvoided(b *testing.B) {
	for name, rows := range map[string][]Row{
		"BANKING77": publicRows(b, "category", "data/banking77/train.csv", "data/banking77/test.csv"),
		"recorded":  publicRows(b, "gpt-label", "data/ocats/test.csv", "data/ocats/dev.csv"),
	} {
		measure := func(b *testing.B, rows []Row) {
			var seeds, avoided, agreement float64
			least, lowest := 1.0, 1.0
			for b.Loop() {
				seeds++
				o := newTable(rows).run(b, Goal{Target: 0.95, Risk: 0.05}, uint64(seeds))
				avoided, agreement, least, lowest = avoided+o.avoided(), agreement+o.agreement(), min(least, o.avoided()), min(lowest, o.agreement())
			}
			b.ReportMetric(100*avoided/seeds, "%avoided")
			b.ReportMetric(100*least, "%least-avoided")
			b.ReportMetric(100*agreement/seeds, "%agreement")
			b.ReportMetric(100*lowest, "%least-agreement")
		}
		b.Run(name, func(b *testing.B) { measure(b, rows) })
		b.Run(name+"+embeddings", func(b *testing.B) { measure(b, withVectors(b, rows)) })
	}
}
