//go:build linux

package bench

import (
	"strconv"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
)

func labelEach(request []byte) string {
	rows := fake.PackOf(gjson.GetBytes(request, "messages.1.content").Str)
	if rows == nil {
		return answer
	}
	return `{"role":"assistant","content":` + strconv.Quote(rows.Reply(func(gjson.Result) string { return `{"label":"billing"}` })) + "}"
}

// BenchmarkPacksUnderALimit is against a provider that allows 20 calls a second.
func BenchmarkPacksUnderALimit(b *testing.B) {
	const rows = 5000
	took := func(flags ...string) float64 {
		k, provider := &bucket{limit: limit{"requests", [2]float64{20, 20}, rows}, advertised: true}, startProvider(b, 100*time.Millisecond, labelEach)
		provider.admit = k.admit
		return wholeJob(b, provider, rows, flags...).seconds
	}
	b.ReportMetric(took()/took("--pack", "25"), "times-sooner")
}

// BenchmarkPacks is against a provider that answers at once.
func BenchmarkPacks(b *testing.B) {
	const rows = 1_000_000
	plain, packed := wholeJob(b, startProvider(b, 0, nil), rows), wholeJob(b, startProvider(b, 0, labelEach), rows, "--pack", "25")
	b.ReportMetric(plain.seconds/packed.seconds, "times-the-rows")
	b.ReportMetric(packed.peakMB, "MB")
}
