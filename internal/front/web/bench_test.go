package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// BenchmarkPages draws each page of a batch that really has been run, at two sizes.
func BenchmarkPages(b *testing.B) {
	sites := map[int]*site{}
	sizes := []int{10_000, 1_000_000}
	for _, rows := range sizes {
		s := newSite(b, "", Options{})
		s.create("b", s.upload("tickets.csv", tickets(rows)), "large", "concurrency", 512, "max_retries", 0)
		s.api("POST", "/batches/b/start", "")
		for s.api("GET", "/batches/b", "").get("state").Str == "running" {
			time.Sleep(time.Second)
		}
		// The host indexes the answers before it lets the batch go.
		s.rest()
		sites[rows] = s
	}
	for _, page := range []struct{ name, path string }{
		{"list", "/batches"}, {"batch", "/batches/b"}, {"items", "/batches/b/items"}, {"later-items", "/batches/b/items?after=%d"},
		{"failed-items", "/batches/b/items?state=failed&after=%d"}, {"item", "/batches/b/items/%d"},
		{"label", `/batches/b/items?where=output.label+==+"shipping"`}, {"review", "/batches/b/review?after=%d"}, {"definition", "/batches/b/definition"},
		// These read every row the first time.
		{"score", "/batches/b/score?gold=category"}, {"report", "/batches/b/report"},
	} {
		b.Run(page.name, func(b *testing.B) {
			// The sizes take turns, so that whatever else the machine does falls on both alike.
			times, turns := map[int][]float64{}, slices.Clone(sizes)
			for b.Loop() {
				slices.Reverse(turns)
				for _, rows := range turns {
					began := time.Now()
					if r := sites[rows].send("GET", strings.ReplaceAll(page.path, "%d", fmt.Sprint(rows/2)), ""); r.status != http.StatusOK {
						b.Fatal(r.status, r.body)
					}
					times[rows] = append(times[rows], time.Since(began).Seconds()*1000)
				}
			}
			median := func(rows int) float64 { return slices.Sorted(slices.Values(times[rows]))[len(times[rows])/2] }
			b.ReportMetric(median(sizes[0]), "ms-at-10k")
			b.ReportMetric(median(sizes[1]), "ms-at-1M")
			b.ReportMetric(median(sizes[1])/median(sizes[0]), "ratio")
		})
	}
}

// BenchmarkWatchers counts the ledger's queries while pages follow a batch. It
// uses Postgres, whose pool counts them, with no host to add its own.
func BenchmarkWatchers(b *testing.B) {
	s := newSite(b, testenv.Postgres(b).NewDatabase(b), Options{})
	s.create("b", s.upload("tickets.csv", tickets(4000)), "large")
	s.run("b", `{"pilot": 200}`)
	s.rest()
	watching := 0
	for _, pages := range []int{1, 20} {
		for ; watching < pages; watching++ {
			s.listen("/batches/b")()
		}
		b.Run(fmt.Sprint(pages), func(b *testing.B) {
			before := s.svc.Store.Pool().Stat().AcquireCount()
			for b.Loop() {
				time.Sleep(10 * time.Second)
			}
			b.ReportMetric(float64(s.svc.Store.Pool().Stat().AcquireCount()-before)/b.Elapsed().Seconds(), "queries/s")
		})
	}
}
