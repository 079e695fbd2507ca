package dataset

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// lineTracker keeps the text that a decoder has read and not yet handed over, to
// number its lines and to bound its size.
type lineTracker struct {
	in   io.Reader
	held bytes.Buffer
	// offset and counter are the place where held starts.
	offset  int64
	counter lineCounter
	// err is a failure of the reading, as opposed to the JSON.
	err error
}

func (t *lineTracker) Read(p []byte) (int, error) {
	if t.held.Len() > maxRowBytes+headBytes {
		t.err = errRowTooLong(t.valueLine())
		return 0, t.err
	}
	n, err := t.in.Read(p)
	if t.held.Write(p[:n]); !errors.Is(err, io.EOF) {
		t.err = err
	}
	return n, err
}

// lineAt forgets the text before an offset, and returns the line there.
func (t *lineTracker) lineAt(offset int64) int64 {
	n, _ := t.counter.Write(t.held.Next(int(max(0, offset-t.offset))))
	t.offset += int64(n)
	return t.counter.line
}

// valueLine returns the line on which the value being read starts.
func (t *lineTracker) valueLine() int64 {
	return t.lineAt(t.offset + int64(t.held.Len()-len(bytes.TrimLeft(t.held.Bytes(), "[, \t\r\n"))))
}

func (t *lineTracker) explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case t.err != nil && errors.Is(err, t.err):
		return t.err
	case tooDeep(t.held.String()):
		return errTooDeep(t.valueLine())
	case !ok:
		return err
	}
	line := t.lineAt(syntax.ByteOffset)
	return errorAt(line, "%s", syntaxFault(syntax, t.held.String()))
}

// eachJSONValue calls take with each element of an array, or else with each of
// a series of values. There is no telling where the next value starts after a
// syntax error, so that ends the reading.
func eachJSONValue(in io.Reader, array bool, take func(line int64, raw string) error) error {
	t := &lineTracker{in: in, counter: lineCounter{line: 1}}
	// These two faults spoil only their own row, so they are left to take.
	decoder := jsontext.NewDecoder(t, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if array {
		if _, err := decoder.ReadToken(); err != nil {
			return t.explain(err)
		}
	}
	for !array || decoder.PeekKind() != ']' {
		value, err := decoder.ReadValue()
		if !array && errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return t.explain(err)
		}
		end := decoder.InputOffset()
		if err := take(t.lineAt(end-int64(len(value))), string(value)); err != nil {
			return err
		}
		t.lineAt(end)
	}
	if _, err := decoder.ReadToken(); err != nil {
		return t.explain(err)
	}
	t.lineAt(decoder.InputOffset())
	if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) || bytes.Equal(bytes.TrimSpace(t.held.Bytes()), []byte{0x1a}) {
		return nil
	} else if t.err != nil {
		return t.err
	}
	return errorAt(t.valueLine(), "there is more after the end of the JSON array; put all rows in one array")
}
