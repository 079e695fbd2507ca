//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// BenchmarkFiveMillionRows stops halfway, at a budget, to see how soon the same line calls again.
func BenchmarkFiveMillionRows(b *testing.B) {
	const small, large = 100_000, 5_000_000
	provider := startProvider(b, 0, nil)
	base := wholeJob(b, provider, small, "-c", "256")

	p := newProject(b, provider)
	p.writeRows(0, large)
	first := p.exec([]int{3}, testenv.Binary(b), classify("-c", "256", "--batch-id", "b", "--budget", fmt.Sprint(large/2, "calls"), "-o", os.DevNull, "--format", "jsonl")...)
	untilFirstCall := func(statuses []int, args ...string) (cost, float64) {
		provider.firstCall.Store(0)
		started := time.Now()
		took := p.exec(statuses, testenv.Binary(b), args...)
		return took, time.Unix(0, provider.firstCall.Load()).Sub(started).Seconds()
	}
	_, byID := untilFirstCall([]int{3}, "resume", "b", "--wait", "--budget", fmt.Sprint(large/2+1, "calls"))
	second, byLine := untilFirstCall([]int{0}, classify("--batch-id", "b", "--budget", fmt.Sprint(2*large, "calls"))...)

	b.ReportMetric((first.seconds+second.seconds)/large/(base.seconds/small), "time/row-vs-100k")
	b.ReportMetric((first.cpuSeconds+second.cpuSeconds)/large/(base.cpuSeconds/small), "cpu/row-vs-100k")
	b.ReportMetric(max(first.peakMB, second.peakMB), "MB")
	b.ReportMetric(byLine, "s-to-resume-by-line")
	b.ReportMetric(byID, "s-to-resume-by-id")
}

// BenchmarkAMillionRows sets batches of two sizes, in which one row in a hundred has failed, side by side.
func BenchmarkAMillionRows(b *testing.B) {
	const small, large, edited = 10_000, 1_000_000, 10
	projects := map[int]*project{}
	for _, rows := range []int{small, large} {
		p := newProject(b, startProvider(b, 0, func(request []byte) string {
			if bytes.Contains(request, []byte("77 was billed")) {
				return `{"role":"assistant","content":"no"}`
			}
			return answer
		}))
		p.writeRows(0, rows)
		b.ReportMetric(p.tranche("import", "rows.csv").peakMB, "import-MB")
		p.classifyWithFailures("b")
		b.ReportMetric(p.tranche("report", "b").peakMB, "report-MB")
		for _, format := range []string{"jsonl", "csv", "parquet"} {
			b.ReportMetric(p.tranche("export", "b", "out."+format).peakMB, format+"-MB")
		}
		b.ReportMetric(p.tranche("retry", "b").peakMB, "retry-MB")
		projects[rows] = p
	}
	for _, command := range [][]string{{"show", "b"}, {"items", "b", "--limit", "50"}, {"pause", "b"}} {
		seconds := func(p *project) float64 {
			if command[0] == "pause" {
				p.tranche("resume", "b")
			}
			return p.tranche(command...).seconds
		}
		b.ReportMetric(median(9, func() float64 { return seconds(projects[large]) / seconds(projects[small]) }), command[0]+"-vs-10k")
	}

	perRow := map[int]float64{}
	for rows, p := range projects {
		p.provider.calls.Store(0)
		p.writeRows(edited, rows)
		again := p.classifyWithFailures("edited")
		if paid := p.provider.calls.Load(); paid != int64(edited+rows/100) {
			b.Fatalf("%d of %d rows were paid for", paid, rows)
		}
		perRow[rows] = again.cpuSeconds / float64(rows)
		b.ReportMetric(again.peakMB, fmt.Sprintf("reuse-MB-at-%dk", rows/1000))
	}
	b.ReportMetric(perRow[large]/perRow[small], "reuse-cpu/row-vs-10k")
}

func (p *project) classifyWithFailures(id string) cost {
	return p.exec([]int{1}, testenv.Binary(p.b), classify("-c", "256", "--batch-id", id, "--max-retries", "0")...)
}

// BenchmarkAgents runs 200 agents at once, each reading an 8 KB file on every turn.
func BenchmarkAgents(b *testing.B) {
	const agents = 200
	var storeBytes []float64
	for _, turns := range []int64{10, 20} {
		p := newProject(b, startProvider(b, 100*time.Millisecond, func(request []byte) string {
			done := gjson.GetBytes(request, `messages.#(role=="tool")#|#`).Int()
			if done == turns {
				return answer
			}
			return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"c%d","type":"function","function":{"name":"read_file","arguments":"{\"path\":\"page.txt\"}"}}]}`, done)
		}))
		p.writeRows(0, agents)
		if err := os.WriteFile(filepath.Join(p.folder, "page.txt"), []byte(strings.Repeat(strings.Repeat("word ", 16)+"\n", 101)), 0o600); err != nil {
			b.Fatal(err)
		}
		took := p.tranche(classify("-c", fmt.Sprint(agents), "--workspace", ".", "--tool", "read_file")...)
		store, err := os.Stat(filepath.Join(p.folder, ".tranche", "tranche.db"))
		if err != nil || p.provider.calls.Load() != agents*(turns+1) {
			b.Fatalf("%d calls; %v", p.provider.calls.Load(), err)
		}
		storeBytes = append(storeBytes, float64(store.Size()))
		b.ReportMetric(took.peakMB, fmt.Sprintf("MB-at-%d-turns", turns))
	}
	b.ReportMetric(storeBytes[1]/storeBytes[0], "store-for-twice-the-turns")
}
