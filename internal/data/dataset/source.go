package dataset

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
)

// headBytes is how much of a source is looked at to tell what it is.
const headBytes = 64 << 10

// source is a file or a stream that can be read from its start more than once.
type source struct {
	ctx     context.Context
	tempDir string
	file    *os.File
	// stream, if set, is copied to file as it is read, and kept counts those bytes.
	stream  io.Reader
	kept    int64
	gzipped bool
	// head is the start of the content, unpacked.
	head  []byte
	owned []io.Closer
}

func openSource(ctx context.Context, opts Options) (*source, error) {
	s := &source{ctx: ctx, tempDir: opts.TempDir}
	err := s.attach(opts)
	if err == nil {
		err = s.readHead()
	}
	if err == nil && bytes.HasPrefix(s.head, []byte("\x1f\x8b")) {
		s.gzipped = true
		// Unpacking alone is quick, so a bomb or a cut file is refused before its rows are worked on.
		if _, err = io.Copy(io.Discard, s.open()); err == nil {
			err = s.readHead()
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *source) attach(opts Options) (err error) {
	if s.file = opts.fetched; s.file != nil {
		return nil
	}
	if s.stream = opts.Stdin; opts.Source != "-" {
		file, err := os.Open(opts.Source)
		if err != nil {
			return openError(err)
		}
		s.owned = append(s.owned, file)
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			s.file, s.stream = file, nil
			return nil
		}
		s.stream = file
	}
	if s.stream == nil {
		return problem.New(problem.Usage, "it is not available here; name a file")
	}
	s.stream = s.untilCancelled(s.stream)
	s.file, err = s.tempFile()
	return err
}

// untilCancelled lets the context end a read that waits for a pipe or a person.
func (s *source) untilCancelled(stream io.Reader) io.Reader {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, stream)
		writer.CloseWithError(err)
	}()
	context.AfterFunc(s.ctx, func() { writer.CloseWithError(s.ctx.Err()) })
	s.owned = append(s.owned, reader)
	return reader
}

func openError(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("no such file or folder; check the path")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read it: %w", err)
}

func (s *source) tempFile() (*os.File, error) {
	file, err := extsort.TempFile(s.tempDir)
	if err == nil {
		s.owned = append(s.owned, file)
	}
	return file, tempError(err)
}

func (s *source) close() {
	for _, file := range s.owned {
		file.Close()
	}
}

func (s *source) readHead() (err error) {
	s.head, err = io.ReadAll(io.LimitReader(s.open(), headBytes))
	return err
}

// open reads the content from its start, unpacked.
func (s *source) open() io.Reader {
	raw := io.NewSectionReader(s, 0, math.MaxInt64)
	if !s.gzipped {
		return raw
	}
	return &gunzipper{packed: countingReader{Reader: raw}}
}

// ReadAt reads the bytes as they are stored, drawing on the stream as needed.
func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	for s.stream != nil && s.kept < offset+int64(len(p)) {
		n, err := s.stream.Read(p)
		if _, err := s.file.Write(p[:n]); err != nil {
			return 0, tempError(err)
		}
		if s.kept += int64(n); errors.Is(err, io.EOF) {
			s.stream = nil
		} else if err != nil {
			return 0, err
		}
	}
	return s.file.ReadAt(p, offset)
}

// whole returns all the content, for formats that are read from their end.
func (s *source) whole() (*io.SectionReader, error) {
	if s.stream == nil && !s.gzipped {
		info, err := s.file.Stat()
		if err != nil {
			return nil, err
		}
		return io.NewSectionReader(s, 0, info.Size()), nil
	}
	file, err := s.tempFile()
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(tempWriter{file}, s.open())
	return io.NewSectionReader(file, 0, size), err
}

// tempWriter marks its failures as faults of the disk, not of the data.
type tempWriter struct{ file *os.File }

func (w tempWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, tempError(err)
}

// gunzipper unpacks gzip data of any number of members, up to the expansion limit.
type gunzipper struct {
	packed   countingReader
	reader   *gzip.Reader
	unpacked int64
}

func (g *gunzipper) Read(p []byte) (n int, err error) {
	if g.reader == nil {
		g.reader, err = gzip.NewReader(bufio.NewReader(&g.packed))
	}
	if err == nil {
		n, err = g.reader.Read(p)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, fmt.Errorf("the gzip data is truncated or damaged (%w); get the file again", err)
	}
	g.unpacked += int64(n)
	if err := checkExpansion(g.packed.count, g.unpacked, "unpack it with gunzip first"); err != nil {
		return 0, err
	}
	return n, err
}
