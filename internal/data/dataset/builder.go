package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	maxErrors = 100
	// maxCounted is how many bad rows are counted before an import that they doom is given up.
	maxCounted = 10_000
)

// cell is one value of a row, as canonical JSON.
type cell struct {
	column int
	value  []byte
}

// builder turns the rows that a reader finds into a Staged.
type builder struct {
	ctx     context.Context
	opts    Options
	staged  *Staged
	columns *columns
	chooser chooser
	version hash.Hash
	// size is the total length of the rows' data. A format that can repeat a
	// value without storing it again sets sourceSize, to have that bounded.
	size, sourceSize int64
	// These are reused from row to row.
	data, scratch []byte
	entry         entry
}

// restart forgets everything, for a reader that has to try another reading.
func (b *builder) restart() (err error) {
	if b.staged != nil {
		_ = b.staged.Close() // nothing in it is wanted
	}
	dir := b.opts.TempDir
	b.staged = &Staged{keys: extsort.New(dir), repeats: extsort.New(dir)}
	b.columns, b.version, b.size = newColumns(b.opts.Dataset), sha256.New(), 0
	if b.chooser, err = newChooser(b.opts.Where); err != nil {
		return err
	}
	if b.staged.entries, err = newSpool(dir); err == nil {
		b.staged.bodies, err = newSpool(dir)
	}
	return err
}

func (b *builder) describe(format, detected string) {
	b.staged.Format, b.staged.Detected = format, detected
}

func (b *builder) warn(format string, args ...any) {
	b.staged.Warnings = append(b.staged.Warnings, problem.Messagef(format, args...))
}

// add takes a row whose cells are in column order. It may change the cells.
func (b *builder) add(line int64, cells []cell) error {
	if err := b.columns.bind(); err != nil {
		return err
	}
	fault := b.columns.convert(cells)
	if out, err := b.leavesOut(line, cells); out || err != nil && fault == "" {
		return err
	}
	b.data = b.columns.appendObject(b.data[:0], cells)
	if fault != "" {
		return b.reject(line, b.data, fault)
	}
	id, fault := b.columns.identityOf(cells)
	if fault != "" {
		return b.reject(line, b.data, fault)
	}
	b.columns.observe(line, cells)
	return b.write(line, id, b.data, "")
}

// reject takes a bad row. Data is a JSON object with whatever can be kept of it.
func (b *builder) reject(line int64, data []byte, fault string) error {
	b.noteInvalid(line, fault)
	if s := b.staged; s.Invalid >= maxCounted && !b.opts.SkipInvalid {
		return &Refusal{Errors: s.Errors, Total: s.Invalid, skippable: s.Count >= s.Invalid, cutShort: true}
	}
	return b.write(line, nil, data, invalidText(line, fault))
}

func (b *builder) noteInvalid(line int64, fault string) {
	b.staged.Invalid++
	if len(b.staged.Errors) < maxErrors {
		b.staged.Errors = append(b.staged.Errors, job.RowError{Line: line, Message: fault})
	}
}

func invalidText(line int64, fault string) string {
	return (&lineError{RowError: job.RowError{Line: line, Message: fault}}).Error()
}

func (b *builder) write(line int64, id, data []byte, invalid string) error {
	if len(data) > maxRowBytes {
		return errRowTooLong(line)
	}
	s := b.staged
	if s.Count++; s.Count%256 == 0 && b.ctx.Err() != nil {
		return b.ctx.Err()
	}
	if b.size += int64(len(data)); b.sourceSize > 0 {
		if err := checkRepetition(b.sourceSize, float64(b.size)); err != nil {
			return err
		}
	}
	sum := b.hashRow(id, data, invalid != "")
	e := append(b.entry[:0], sum[:]...)
	e = binary.BigEndian.AppendUint64(e, uint64(line))
	for _, size := range [...]int{len(id), len(data), len(invalid)} {
		e = binary.BigEndian.AppendUint32(e, uint32(size))
	}
	// A bufio.Writer keeps its first error, so the last write reports them all.
	_, _ = s.bodies.Write(id)
	_, _ = s.bodies.Write(data)
	_, bodyErr := s.bodies.WriteString(invalid)
	_, entryErr := s.entries.Write(e)
	if err := cmp.Or(bodyErr, entryErr, s.keys.Add(keyPair(sum, s.Count))); err != nil || s.Count != b.opts.Limit {
		return tempError(err)
	}
	return errEnough
}

// finish runs the checks that need every row, and completes the Staged.
func (b *builder) finish() error {
	s := b.staged
	if s.Count == 0 && len(b.columns.list) == 0 {
		return errors.New("it has no rows, and no header")
	}
	if len(b.columns.list) > 0 {
		if err := cmp.Or(b.columns.requireNamed(), b.checkWhereNames()); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.entries.Flush(), s.bodies.Flush(), b.settleRepeats()); err != nil {
		return tempError(err)
	}
	if s.Invalid > 0 && (!b.opts.SkipInvalid || len(b.columns.list) == 0) {
		return &Refusal{Errors: s.Errors, Total: s.Invalid, skippable: s.Invalid < s.Count}
	}
	if s.unordered {
		if err := b.forgetOrder(); err != nil {
			return err
		}
	}
	s.Columns, s.IdentityField = b.columns.summary(), b.columns.identityName()
	s.VersionID, s.Filled = b.versionID(), b.columns.filled()
	return nil
}
