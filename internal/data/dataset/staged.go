package dataset

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"
	"os"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// Staged is a dataset version that has been read and checked but not yet stored.
type Staged struct {
	VersionID string
	// Format is csv, tsv, jsonl, json, xlsx, parquet, folder or prompts.
	Format string
	// Detected describes the source for people: "CSV, semicolons, UTF-16".
	Detected string
	// IdentityField is the identity column as the data spells it, or "".
	IdentityField string
	Columns       []job.Column
	// Filled names the columns that are absent, null or blank in no valid row.
	Filled []string
	// Count is the number of rows, the Invalid ones included.
	Count, Invalid int64
	// Errors are the faults of the first invalid rows.
	Errors   []job.RowError
	Warnings []problem.Message

	// unordered says that the rows came in no order of their own.
	unordered bool
	// entries has a fixed-size entry for each row, and bodies its ID, Data and Invalid.
	entries, bodies spool
	keys            *extsort.Sorter
	// repeats pairs the number of each row whose hash an earlier row has with
	// what applyRepeat needs to tell them apart.
	repeats *extsort.Sorter
}

// entry is a row's hash, its line, and the sizes of the parts of its body.
type entry [32 + 8 + 3*4]byte

func (e *entry) hash() [32]byte    { return [32]byte(e[:32]) }
func (e *entry) line() int64       { return int64(binary.BigEndian.Uint64(e[32:])) }
func (e *entry) size(part int) int { return int(binary.BigEndian.Uint32(e[40+4*part:])) }

// Rows yields the rows in order. Each row's slices are the caller's to keep.
func (s *Staged) Rows() iter.Seq2[job.Row, error] {
	return func(yield func(job.Row, error) bool) {
		if err := s.eachRow(yield); err != nil {
			yield(job.Row{}, tempError(err))
		}
	}
}

func (s *Staged) eachRow(yield func(job.Row, error) bool) error {
	entries, bodies := s.entries.reader(), s.bodies.reader()
	nextRepeat, stop := iter.Pull2(s.repeats.Sorted())
	defer stop()
	repeat, err, _ := nextRepeat()
	var e entry
	for number := int64(1); number <= s.Count && err == nil; number++ {
		if _, err := io.ReadFull(entries, e[:]); err != nil {
			return err
		}
		idEnd, dataEnd := e.size(0), e.size(0)+e.size(1)
		body := make([]byte, dataEnd+e.size(2))
		if _, err := io.ReadFull(bodies, body); err != nil {
			return err
		}
		row := job.Row{Number: number, Line: e.line(), Key: e.hash(), Data: body[idEnd:dataEnd:dataEnd], Invalid: string(body[dataEnd:])}
		if idEnd > 0 {
			row.ID = body[:idEnd:idEnd]
		}
		if repeat.Key == uint64(number) {
			applyRepeat(&row, repeat.Value)
			repeat, err, _ = nextRepeat()
		}
		if !yield(row, nil) {
			return nil
		}
	}
	return err
}

// Keys yields, for each row, the first 8 bytes of its key (big endian) and its
// number, sorted.
func (s *Staged) Keys() iter.Seq2[extsort.Pair, error] {
	return func(yield func(extsort.Pair, error) bool) {
		for pair, err := range s.keys.Sorted() {
			if !yield(pair, tempError(err)) {
				return
			}
		}
	}
}

// Close frees the temporary files.
func (s *Staged) Close() error {
	return errors.Join(s.entries.close(), s.bodies.close(), s.keys.Close(), s.repeats.Close())
}

// spool is a temporary file that is written in order and read after a Flush.
type spool struct {
	*bufio.Writer
	file *os.File
}

func newSpool(dir string) (spool, error) {
	file, err := extsort.TempFile(dir)
	return spool{bufio.NewWriterSize(file, 256<<10), file}, tempError(err)
}

func (s spool) reader() *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(s.file, 0, math.MaxInt64), 256<<10)
}

func (s *spool) close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func tempError(err error) error {
	if err == nil || problem.CodeOf(err) != "" {
		return err
	}
	return problem.New(problem.Store, "cannot keep the rows in a temporary file: %w; check the free space and permissions there", err)
}
