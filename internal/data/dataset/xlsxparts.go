package dataset

import (
	"bufio"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func isTrue(value string) bool { return value == "1" || value == "true" }

// eachElement calls visit at the start of each element of a part, if there is such a part.
func (w *workbook) eachElement(name string, visit func(*partReader, xml.StartElement) error) error {
	part := w.parts[name]
	if part == nil {
		return nil
	}
	in, err := part.Open()
	if err != nil {
		return damagedWorkbook(err)
	}
	defer in.Close()
	r := &partReader{budget: io.LimitedReader{R: in}}
	r.decoder = xml.NewDecoder(bufio.NewReaderSize(&r.budget, 32<<10))
	for {
		r.budget.N = maxElementBytes
		token, err := r.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if start, ok := token.(xml.StartElement); ok {
			err = visit(r, start)
		}
		if err != nil {
			return err
		}
	}
}

// maxElementBytes bounds what one visit reads: a row, with room for its markup.
const maxElementBytes = maxRowBytes + 4<<20

var errElementTooLong = errors.New("a row or a cell is over the limit of 16 MiB; shorten or split it")

// partReader reads the XML of a part with bounded memory.
type partReader struct {
	decoder *xml.Decoder
	budget  io.LimitedReader
	depth   int
}

// next returns a token, and io.EOF only at the proper end.
func (r *partReader) next() (xml.Token, error) {
	token, err := r.decoder.RawToken()
	switch token.(type) {
	case xml.StartElement:
		r.depth++
	case xml.EndElement:
		r.depth--
	}
	switch {
	case r.budget.N <= 0:
		return nil, errElementTooLong
	case err == nil, errors.Is(err, io.EOF) && r.depth == 0:
		return token, err
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	}
	return nil, damagedWorkbook(err)
}

// children calls visit at the start of each element inside the current one, at
// any depth, that an earlier visit has not read past.
func (r *partReader) children(visit func(xml.StartElement) error) error {
	for depth := r.depth; r.depth >= depth; {
		token, err := r.next()
		if start, ok := token.(xml.StartElement); ok {
			err = visit(start)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// text reads the rest of the current element, and returns its text.
func (r *partReader) text() (string, error) {
	var out strings.Builder
	for depth := r.depth; r.depth >= depth; {
		token, err := r.next()
		if err != nil {
			return "", err
		}
		if data, ok := token.(xml.CharData); ok {
			out.Write(data)
		}
	}
	return out.String(), nil
}
