//go:build linux

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/fake"
)

// growth measures something at a tenth of a size and at all of it.
func growth(b *testing.B, size int, measure func(p *project, size int) cost) {
	small, large := measure(newProject(b, startProvider(b, 0, nil)), size/10), measure(newProject(b, startProvider(b, 0, nil)), size)
	b.ReportMetric(large.seconds, "s")
	b.ReportMetric(large.seconds/small.seconds, "times-the-time")
	b.ReportMetric(large.peakMB, "MB")
}

func page(n int) string {
	return strings.Repeat(fmt.Sprint("Clause ", n, " says that the parties will meet on the first day of each month.\n"), 40)
}

func BenchmarkDocuments(b *testing.B) {
	read := func(p *project, more ...string) cost {
		return p.tranche(append([]string{"run", "docs", "-p", "Classify {text}", "--schema", "label", "-m", "openai/m", "-o", "out.csv"}, more...)...)
	}
	b.Run("10,000 PDFs", func(b *testing.B) {
		growth(b, 10_000, func(p *project, files int) cost {
			for n := range files {
				p.write(fmt.Sprintf("docs/%d.pdf", n), fake.PDF(page(n)))
			}
			return read(p)
		})
	})
	b.Run("2,000 pages", func(b *testing.B) {
		growth(b, 2000, func(p *project, count int) cost {
			var pages []string
			for n := range count {
				pages = append(pages, page(n))
			}
			p.write("docs/long.pdf", fake.PDF(pages...))
			return read(p, "--split", "4000")
		})
	})
	b.Run("a million rows in groups", func(b *testing.B) {
		growth(b, 1_000_000, func(p *project, rows int) cost {
			table := []byte("customer,text\n")
			for n := range rows {
				table = fmt.Appendf(table, "c%d,%s\n", n%(rows/100), ticket(n))
			}
			p.write("rows.csv", table)
			return p.tranche(classify("--group-by", "customer", "-p", "Sum up {rows}")...)
		})
	})
}
