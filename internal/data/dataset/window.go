package dataset

import (
	"errors"
	"io"
	"strings"
)

// window is the unread part of a text, as much of it as one row needs. It is a
// string so that cells can be cut from it without copying.
type window struct {
	in   io.Reader
	text string
	// line is where text starts, and ended says that text is all there is.
	line   int64
	ended  bool
	err    error
	buffer []byte
}

func newWindow(in io.Reader) *window { return &window{in: in, line: 1} }

// full reports whether the window already holds more than a row may.
func (w *window) full() bool { return len(w.text) > maxRowBytes+len("\r\n") }

// grow reads more. It doubles, so that parsing a long row again and again stays linear.
func (w *window) grow() error {
	if w.err != nil {
		return w.err
	}
	if w.full() {
		return errRowTooLong(w.line)
	}
	size := max(64<<10, min(len(w.text), maxRowBytes-len(w.text)))
	if cap(w.buffer) < size {
		w.buffer = make([]byte, size)
	}
	n := 0
	for n < size && w.err == nil {
		var more int
		more, w.err = w.in.Read(w.buffer[n:size])
		n += more
	}
	w.text += string(w.buffer[:n])
	if errors.Is(w.err, io.EOF) {
		w.text, w.ended = strings.TrimRight(w.text, "\x1a"), true // DOS ends files with Ctrl-Z
	}
	return nil
}

// nextLine returns a line without its end, and io.EOF after the last.
func (w *window) nextLine() (line int64, text string, err error) {
	for {
		if w.ended && w.text == "" {
			return 0, "", io.EOF
		}
		end := indexLineEnd(w.text)
		if next, ok := w.afterLineEnd(end); ok {
			line, text = w.line, w.text[:end]
			w.text, w.line = w.text[next:], w.line+1
			return line, text, nil
		}
		if err := w.grow(); err != nil {
			return 0, "", err
		}
	}
}

// afterLineEnd returns where the next line starts, given where one ends, or
// false if that depends on text still to be read.
func (w *window) afterLineEnd(at int) (int, bool) {
	switch rest := w.text[at:]; {
	case rest == "" || rest == "\r":
		return len(w.text), w.ended
	case strings.HasPrefix(rest, "\r\n"):
		return at + 2, true
	}
	return at + 1, true
}

// indexLineEnd returns the place of the first CR or LF, or len(s).
func indexLineEnd(s string) int {
	// Short steps keep the search for LF from running far in a file of CRs.
	const step = 512
	for from := 0; from < len(s); from += step {
		part := s[from:min(len(s), from+step)]
		end := strings.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if at := strings.IndexByte(part, '\r'); at >= 0 {
			end = at
		}
		if end >= 0 {
			return from + end
		}
	}
	return len(s)
}

// countLineEnds counts LF, CRLF and lone CR.
func countLineEnds(s string) int64 {
	n := strings.Count(s, "\n")
	if returns := strings.Count(s, "\r"); returns > 0 {
		n += returns - strings.Count(s, "\r\n")
	}
	return int64(n)
}

// lineCounter follows the line number through text that is written to it in pieces.
type lineCounter struct {
	line    int64
	afterCR bool
}

func (c *lineCounter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		if c.line += countLineEnds(string(p)); c.afterCR && p[0] == '\n' {
			c.line--
		}
		c.afterCR = p[len(p)-1] == '\r'
	}
	return len(p), nil
}
