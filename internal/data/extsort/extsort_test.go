package extsort

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSortsAcrossSpills(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	pair := rapid.Custom(func(t *rapid.T) Pair {
		return Pair{rapid.OneOf(rapid.Uint64Max(3), rapid.Uint64()).Draw(t, "key"), rapid.Uint64().Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		s := New(dir)
		defer s.Close()
		s.runSize = rapid.IntRange(1, 9).Draw(t, "runSize")
		var want []Pair
		for _, batch := range rapid.SliceOfN(rapid.SliceOfN(pair, 0, 40), 1, 3).Draw(t, "batches") {
			for _, p := range batch {
				if err := s.Add(p); err != nil || len(s.pending) > s.runSize {
					t.Fatalf("%d pairs are in memory: %v", len(s.pending), err)
				}
			}
			for range s.Sorted() {
				break // stopping early must spoil nothing
			}
			var got []Pair
			for p, err := range s.Sorted() {
				if got = append(got, p); err != nil {
					t.Fatal(err)
				}
			}
			want = append(want, batch...)
			slices.SortFunc(want, func(a, b Pair) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value)) })
			if !slices.Equal(got, want) {
				t.Fatalf("sorted as %v, want %v", got, want)
			}
		}
	})
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestDiskFaultsAreReported(t *testing.T) {
	s := &Sorter{tempDir: filepath.Join(t.TempDir(), "missing"), runSize: 1}
	defer s.Close()
	if first, second := s.Add(Pair{}), s.Add(Pair{}); first != nil || second == nil {
		t.Fatalf("adding with nowhere to spill gave %v, then %v", first, second)
	}
	s.tempDir = ""
	if err := cmp.Or(s.Add(Pair{}), s.file.Truncate(pairBytes-1)); err != nil {
		t.Fatal(err)
	}
	var last error
	for _, err := range s.Sorted() {
		last = err
	}
	if last == nil {
		t.Error("a cut run passed for a whole one")
	}
}

func BenchmarkSort(b *testing.B) {
	const pairs = 2_000_000
	random := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		s := New(b.TempDir())
		for n := range uint64(pairs) {
			if err := s.Add(Pair{random.Uint64(), n}); err != nil {
				b.Fatal(err)
			}
		}
		for _, err := range s.Sorted() {
			if err != nil {
				b.Fatal(err)
			}
		}
		s.Close()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*pairs), "ns/pair")
}
