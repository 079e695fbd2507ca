//go:build linux

// Package bench measures the built program against a loopback provider. Each
// figure is a ratio within one run, or a peak of memory.
//
//	go test ./bench -bench . -timeout 2h
package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/dev/testenv"
)

// provider answers Chat Completions with a label.
type provider struct {
	url   string
	calls atomic.Int64
	// firstCall is when the first call came since it was last cleared, in Unix nanoseconds.
	firstCall atomic.Int64
	// admit, if set, may hold up a call of so many tokens, or refuse it.
	admit func(header http.Header, tokens int) bool
}

const answer = `{"role":"assistant","content":"{\"label\":\"billing\"}"}`

// startProvider serves the message that reply makes of a request. A nil reply gives the label.
func startProvider(b *testing.B, latency time.Duration, reply func(request []byte) string) *provider {
	p := &provider{}
	p.url = fake.Chat(b, func(r fake.Request) fake.Answer {
		p.calls.Add(1)
		p.firstCall.CompareAndSwap(0, time.Now().UnixNano())
		header, tokens := http.Header{}, len(r.Raw)/4
		if p.admit != nil && !p.admit(header, tokens+6) {
			return fake.Answer{Status: http.StatusTooManyRequests, Header: header, Body: `{"error":{"message":"Rate limit reached","code":"rate_limit_exceeded"}}`}
		}
		message := answer
		if reply != nil {
			message = reply([]byte(r.Raw))
		}
		time.Sleep(latency)
		// Marshalling the body would slow the server, and so flatter the ratios.
		return fake.Answer{Header: header, Body: fmt.Sprintf(`{"id":"c","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"message":%s,"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":%d,"completion_tokens":6,"total_tokens":%d}}`, message, tokens, tokens+6)}
	}) + "/v1"
	return p
}

// project is a folder with a store of its own.
type project struct {
	b        *testing.B
	folder   string
	provider *provider
}

func newProject(b *testing.B, p *provider) *project {
	testenv.Binary(b)
	return &project{b: b, folder: b.TempDir(), provider: p}
}

func ticket(n int) string { return fmt.Sprint("Ticket ", n, strings.Repeat(" was billed wrongly", 10)) }

func (p *project) write(name string, content []byte) {
	path := filepath.Join(p.folder, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		p.b.Fatal(err)
	}
}

// writeRows writes rows.csv, whose rows are numbered from first.
func (p *project) writeRows(first, count int) {
	file, err := os.Create(filepath.Join(p.folder, "rows.csv"))
	if err != nil {
		p.b.Fatal(err)
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "id,text")
	for n := first; n < first+count; n++ {
		fmt.Fprintf(out, "%d,%s\n", n, ticket(n))
	}
	if err := out.Flush(); err != nil {
		p.b.Fatal(err)
	}
}

// cost is what a process took.
type cost struct {
	seconds, cpuSeconds, peakMB float64
	output                      []byte
}

// exec runs a program that must end with one of the statuses.
func (p *project) exec(statuses []int, program string, args ...string) cost {
	command := exec.Command(program, args...)
	command.Dir = p.folder
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.folder, "OPENAI_API_KEY=key", "OPENAI_BASE_URL=" + p.provider.url}
	var output, complaints bytes.Buffer
	command.Stdout, command.Stderr = &output, &complaints
	started := time.Now()
	if err := command.Start(); err != nil {
		p.b.Fatal(err)
	}
	ended, peak := make(chan struct{}), make(chan float64)
	go func() { peak <- watchMemory(command.Process.Pid, ended) }()
	_ = command.Wait() // The status is judged below.
	took := cost{seconds: time.Since(started).Seconds(), output: output.Bytes()}
	close(ended)
	took.peakMB, took.cpuSeconds = <-peak, (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	if !slices.Contains(statuses, command.ProcessState.ExitCode()) {
		p.b.Fatalf("%v: %v\n%s", args, command.ProcessState, &complaints)
	}
	return took
}

// watchMemory reads a process's own peak. Its resource usage would include this process's.
func watchMemory(pid int, ended <-chan struct{}) (peakMB float64) {
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if _, after, found := strings.Cut(string(status), "VmHWM:"); found {
			kilobytes, _ := strconv.ParseFloat(strings.Fields(after)[0], 64)
			peakMB = max(peakMB, kilobytes/1024)
		}
		select {
		case <-ended:
			return peakMB
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (p *project) tranche(args ...string) cost {
	return p.exec([]int{0}, testenv.Binary(p.b), args...)
}

func classify(more ...string) []string {
	return append([]string{"run", "rows.csv", "-p", "Classify {text}", "--schema", "label", "-m", "openai/m", "-o", "out.jsonl", "--json"}, more...)
}

// wholeJob imports, runs and exports new rows in a new store.
func wholeJob(b *testing.B, provider *provider, rows int, flags ...string) cost {
	p := newProject(b, provider)
	p.writeRows(0, rows)
	took := p.tranche(classify(flags...)...)
	if succeeded := gjson.GetBytes(took.output, "counts.succeeded").Int(); succeeded != int64(rows) {
		b.Fatalf("%d of %d rows succeeded", succeeded, rows)
	}
	_ = os.RemoveAll(p.folder) // Large stores would pile up until the benchmark ends.
	return took
}

func median(times int, measure func() float64) float64 {
	values := make([]float64, times)
	for i := range values {
		values[i] = measure()
	}
	slices.Sort(values)
	return values[times/2]
}
