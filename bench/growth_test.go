//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// tenfold measures work of some size and of ten times that, each in a new store, and reports the ratios.
func tenfold(b *testing.B, provider *provider, size int, work func(p *project, size int) cost) {
	measure := func(size int) (took cost, bytes float64) {
		p := newProject(b, provider)
		took = work(p, size)
		store, err := os.Stat(filepath.Join(p.folder, ".tranche", "tranche.db"))
		if err != nil {
			b.Fatal(err)
		}
		return took, float64(store.Size())
	}
	small, smallBytes := measure(size)
	large, largeBytes := measure(10 * size)
	b.ReportMetric(large.seconds/small.seconds, "times-the-time")
	b.ReportMetric(large.cpuSeconds/small.cpuSeconds, "times-the-cpu")
	b.ReportMetric(largeBytes/smallBytes, "times-the-space")
	b.ReportMetric(large.seconds, "s")
	b.ReportMetric(large.cpuSeconds, "cpu-s")
	b.ReportMetric(largeBytes/1e6, "MB")
}

// BenchmarkPilotRows pilots 800 and 8,000 rows, each a fifth of its table.
func BenchmarkPilotRows(b *testing.B) {
	tenfold(b, startProvider(b, 0, nil), 800, func(p *project, rows int) cost {
		p.writeRows(0, 5*rows)
		took := p.tranche(classify("-c", "256", "--pilot", fmt.Sprint(rows))...)
		if succeeded := gjson.GetBytes(took.output, "counts.succeeded").Int(); succeeded != int64(rows) {
			b.Fatalf("%d rows succeeded in a pilot of %d", succeeded, rows)
		}
		return took
	})
}

// BenchmarkPipelineSteps takes 200 rows through 10 and 100 steps, each of which adds a field of 1 kB.
func BenchmarkPipelineSteps(b *testing.B) {
	const rows = 200
	provider := startProvider(b, 0, func([]byte) string {
		return fmt.Sprintf(`{"role":"assistant","content":%q}`, strings.Repeat("word ", 200))
	})
	tenfold(b, provider, 10, func(p *project, steps int) cost {
		p.writeRows(0, rows)
		job := "dataset: rows.csv\nmodel: openai/m\nconcurrency: 200\nsteps:\n"
		for n := range steps {
			job += fmt.Sprintf("  - {name: s%d, prompt_template: 'Step %[1]d of {text}', save_as: f%[1]d}\n", n)
		}
		if err := os.WriteFile(filepath.Join(p.folder, "job.yaml"), []byte(job), 0o600); err != nil {
			b.Fatal(err)
		}
		took := p.tranche("run", "-f", "job.yaml", "--json")
		if calls := gjson.GetBytes(took.output, "usage.model_calls").Int(); calls != int64(rows*steps) {
			b.Fatalf("%d steps made %d calls", steps, calls)
		}
		return took
	})
}
