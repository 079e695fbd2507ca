package dataset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/spec/job"
)

// BenchmarkStage reads a file, then takes its rows and keys as a store does.
func BenchmarkStage(b *testing.B) {
	const rows, sentence = 1_000_000, "My card has not arrived, and I was charged twice for order"
	for _, format := range [][3]string{
		{"csv", "id,text\n", `%d,"` + sentence + ` %[1]d"`},
		{"jsonl", "", `{"id":%d,"text":"` + sentence + ` %[1]d"}`},
	} {
		b.Run(format[0], func(b *testing.B) {
			var content strings.Builder
			content.WriteString(format[1])
			for n := range rows {
				fmt.Fprintf(&content, format[2]+"\n", n)
			}
			opts := with(job.Dataset{Source: writeFile(b, b.TempDir(), "t."+format[0], content.String())})
			for b.Loop() {
				staged, err := Stage(b.Context(), opts)
				if err != nil {
					b.Fatal(err)
				}
				taken := 0
				for range staged.Rows() {
					taken++
				}
				for range staged.Keys() {
					taken++
				}
				if staged.Close(); taken != 2*rows {
					b.Fatalf("%d rows and keys", taken)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
