//go:build linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// BenchmarkAgreement runs short rows in 77 classes, against a provider that answers at once. Its time is all of tranche's own.
func BenchmarkAgreement(b *testing.B) {
	const classes = 77
	var labels []string
	for class := range classes {
		labels = append(labels, fmt.Sprint("c", class))
	}
	// The label is that of a row's first word. Three of its eight words are of its class.
	word, first := func(n int) string { return fmt.Sprintf("w%xq", n*2654435761%1000003) }, regexp.MustCompile(`w[0-9a-f]+q`)
	labelOf := map[string]string{}
	for n := range 5 * classes {
		labelOf[word(n)] = labels[n/5]
	}
	growth(b, 1_000_000, func(p *project, rows int) cost {
		chance, table := rand.New(rand.NewPCG(1, 2)), []byte("text\n")
		for range rows {
			class := chance.IntN(classes)
			for at := range 8 {
				table = append(append(table, word(map[bool]int{true: 5*class + chance.IntN(5), false: 5*classes + chance.IntN(3000)}[at%3 == 0])...), " \n"[at/7])
			}
		}
		p.write("rows.csv", table)
		p.provider = startProvider(b, 0, func(request []byte) string {
			return strings.Replace(answer, "billing", labelOf[first.FindString(gjson.GetBytes(request, "messages.1.content").Str)], 1)
		})
		took := p.tranche(classify("--schema", "label: "+strings.Join(labels, "|"), "--agree", "95%")...)
		b.ReportMetric(100*gjson.GetBytes(took.output, "agreement.cheap_rows").Num/float64(rows), "%avoided")
		return took
	})
}
