// Package extsort sorts more pairs of numbers than fit in memory.
package extsort

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"iter"
	"os"
	"slices"
)

const (
	pairBytes = 16
	// runPairs is how many pairs are sorted in memory at a time: 4 MiB of them.
	runPairs = 1 << 18
	// mergeBytes is shared among the read buffers of all runs.
	mergeBytes = 4 << 20
)

// Pair is what is sorted: by Key, then by Value.
type Pair struct{ Key, Value uint64 }

func compare(a, b Pair) int {
	if a.Key != b.Key {
		return cmp.Compare(a.Key, b.Key)
	}
	return cmp.Compare(a.Value, b.Value)
}

// Sorter collects pairs, and spills them to a temporary file in sorted runs.
// It is not safe for concurrent use.
type Sorter struct {
	tempDir string
	runSize int
	pending []Pair
	file    *os.File
	runs    int
}

// New returns an empty Sorter. An empty tempDir means the system's.
func New(tempDir string) *Sorter { return &Sorter{tempDir: tempDir, runSize: runPairs} }

// Add takes one pair.
func (s *Sorter) Add(p Pair) error {
	if len(s.pending) == s.runSize {
		if err := s.spill(); err != nil {
			return err
		}
	}
	s.pending = append(s.pending, p)
	return nil
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = TempFile(s.tempDir); err != nil {
			return err
		}
	}
	slices.SortFunc(s.pending, compare)
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, s.offset(s.runs)), 64<<10)
	var encoded [pairBytes]byte
	for _, p := range s.pending {
		binary.BigEndian.PutUint64(encoded[:], p.Key)
		binary.BigEndian.PutUint64(encoded[8:], p.Value)
		if _, err := out.Write(encoded[:]); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	s.runs++
	s.pending = s.pending[:0]
	return nil
}

func (s *Sorter) offset(run int) int64 { return int64(run) * int64(s.runSize) * pairBytes }

// Sorted yields every pair added so far, in order. It can be ranged over again.
func (s *Sorter) Sorted() iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		if len(s.pending) == 0 && s.runs == 0 {
			return
		}
		slices.SortFunc(s.pending, compare)
		runs := []*run{{memory: s.pending}}
		for i := range s.runs {
			section := io.NewSectionReader(s.file, s.offset(i), s.offset(1))
			runs = append(runs, &run{disk: bufio.NewReaderSize(section, max(4096, mergeBytes/s.runs)), left: s.runSize})
		}
		if err := merge(runs, yield); err != nil {
			yield(Pair{}, err)
		}
	}
}

// Close frees the memory and the temporary file.
func (s *Sorter) Close() error {
	file := s.file
	s.pending, s.file, s.runs = nil, nil, 0
	if file == nil {
		return nil
	}
	return file.Close()
}
