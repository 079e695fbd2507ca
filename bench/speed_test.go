//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "bare" {
		rows, _ := strconv.Atoi(os.Args[2])
		concurrency, _ := strconv.Atoi(os.Args[3])
		bareClient(rows, concurrency)
		return
	}
	os.Exit(m.Run())
}

// bareClient makes the calls, decodes the replies, and keeps nothing.
func bareClient(rows, concurrency int) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: concurrency}}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range concurrency {
		workers.Go(func() {
			for n := int(next.Add(1)); n <= rows; n = int(next.Add(1)) {
				body, _ := json.Marshal(map[string]any{"model": "m", "messages": []map[string]string{{"role": "user", "content": ticket(n)}}})
				response, err := client.Post(os.Getenv("OPENAI_BASE_URL")+"/chat/completions", "application/json", bytes.NewReader(body))
				if err != nil {
					log.Fatal(err)
				}
				var reply struct {
					Choices []struct{ Message struct{ Content string } }
				}
				if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Choices) != 1 {
					log.Fatal("no answer: ", err)
				}
				response.Body.Close()
			}
		})
	}
	workers.Wait()
}

func againstBareClient(b *testing.B, latency time.Duration, rows, concurrency, times int) {
	self, err := os.Executable()
	if err != nil {
		b.Fatal(err)
	}
	provider := startProvider(b, latency, nil)
	var ours cost
	b.ReportMetric(median(times, func() float64 {
		bare := newProject(b, provider).exec([]int{0}, self, "bare", fmt.Sprint(rows), fmt.Sprint(concurrency))
		ours = wholeJob(b, provider, rows, "-c", fmt.Sprint(concurrency))
		return bare.seconds / ours.seconds
	}), "of-bare-speed")
	b.ReportMetric(float64(rows)/ours.seconds, "rows/s")
	b.ReportMetric(1e6*ours.cpuSeconds/float64(rows), "cpu-µs/row")
	b.ReportMetric(ours.peakMB, "MB")
}

func BenchmarkInstantReplies(b *testing.B) { againstBareClient(b, 0, 40_000, 256, 3) }

func BenchmarkSlowReplies(b *testing.B) { againstBareClient(b, time.Second, 30_000, 2000, 1) }

// BenchmarkAgainstScript needs TRANCHE_TEST_PYTHON to name a Python that has the openai package.
func BenchmarkAgainstScript(b *testing.B) {
	const rows, concurrency = 10_000, 64
	python := os.Getenv("TRANCHE_TEST_PYTHON")
	if python == "" {
		testenv.Lacks(b, "needs TRANCHE_TEST_PYTHON")
	}
	script, err := filepath.Abs("testdata/classify.py")
	if err != nil {
		b.Fatal(err)
	}
	provider := startProvider(b, 0, nil)
	p := newProject(b, provider)
	p.writeRows(0, rows)
	theirs := p.exec([]int{0}, python, script, fmt.Sprint(concurrency))
	b.ReportMetric(theirs.seconds/median(3, func() float64 { return wholeJob(b, provider, rows, "-c", fmt.Sprint(concurrency)).seconds }), "times-script-speed")
	b.ReportMetric(1e3*theirs.cpuSeconds/rows, "script-cpu-ms/row")
}
