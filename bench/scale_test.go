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

	"github.com/tranche/tranche/internal/testenv"
)

// BenchmarkFiveMillionRows stops halfway, at a budget, to see how soon the same line calls again.
func BenchmarkFiveMillionRows(b *testing.B) {
	const small, large = 100_000, 5_000_000
	provider := startProvider(b, 0, nil)
	base := wholeJob(b, provider, small, 256)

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
	b.ReportMetric(max(first.peakMB, second.peakMB), "MB")
	b.ReportMetric(byLine, "s-to-resume-by-line")
	b.ReportMetric(byID, "s-to-resume-by-id")
}

// BenchmarkCommandsAtAMillionRows works on batches in which every tenth row has failed.
func BenchmarkCommandsAtAMillionRows(b *testing.B) {
	provider := startProvider(b, 0, func(request []byte) string {
		if bytes.Contains(request, []byte("7 was billed")) {
			return `{"role":"assistant","content":"no"}`
		}
		return answer
	})
	times := map[string][]float64{}
	for _, rows := range []int{10_000, 1_000_000} {
		p := newProject(b, provider)
		p.writeRows(0, rows)
		peaks := map[string]cost{"import": p.tranche("import", "rows.csv")}
		p.exec([]int{1}, testenv.Binary(b), classify("-c", "256", "--batch-id", "b", "--max-retries", "0")...)
		peaks["report"] = p.tranche("report", "b")
		for _, format := range []string{"jsonl", "csv", "parquet"} {
			peaks[format] = p.tranche("export", "b", "out."+format)
		}
		peaks["retry"] = p.tranche("retry", "b")
		for name, command := range map[string][]string{"show": {"show", "b"}, "items": {"items", "b", "--limit", "50"}, "pause": {"pause", "b"}} {
			times[name] = append(times[name], median(9, func() float64 {
				if name == "pause" {
					p.tranche("resume", "b")
				}
				return p.tranche(command...).seconds
			}))
		}
		for name, took := range peaks {
			b.ReportMetric(took.peakMB, name+"-MB")
		}
	}
	for name, seconds := range times {
		b.ReportMetric(seconds[1]/seconds[0], name+"-vs-10k")
	}
}

// BenchmarkReuse runs a table again after ten of its rows have changed.
func BenchmarkReuse(b *testing.B) {
	const edited = 10
	var perRow []float64
	for _, rows := range []int{100_000, 1_000_000} {
		provider := startProvider(b, 0, nil)
		p := newProject(b, provider)
		p.writeRows(0, rows)
		p.tranche(classify("-c", "256")...)
		p.writeRows(edited, rows)
		again := p.tranche(classify("-c", "256")...)
		if paid := provider.calls.Load() - int64(rows); paid != edited {
			b.Fatalf("%d rows were paid for", paid)
		}
		perRow = append(perRow, again.seconds/float64(rows))
		b.ReportMetric(again.peakMB, fmt.Sprintf("MB-at-%dk", rows/1000))
	}
	b.ReportMetric(perRow[1]/perRow[0], "time/row-vs-100k")
	b.ReportMetric(1/perRow[1], "rows/s")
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
