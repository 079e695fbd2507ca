package dataset

import (
	"fmt"
	"io"
	"iter"
	"strings"
)

// dialect is how delimited text is split into cells.
type dialect struct {
	// delimiter is empty in a file of one column.
	delimiter string
	// quotes says that a quote at the start of a cell marks the cell.
	quotes bool
	// padded lets spaces come before such a quote, as in: 1, "a, b"
	padded bool
}

// scanner splits delimited text. Unlike encoding/csv it keeps line ends inside
// cells as they are, takes a lone CR for a line end, and after a stray quote
// goes on at the next line.
type scanner struct {
	*window
	dialect
	cells []string
}

// scan yields the rows of delimited text. A row's cells last until the next.
func scan(in io.Reader, d dialect) iter.Seq2[gridRow, error] {
	return func(yield func(gridRow, error) bool) {
		s := scanner{window: newWindow(in), dialect: d}
		for !s.ended || s.text != "" {
			row, complete := s.parseRow()
			var err error
			if len(s.cells) > maxColumns {
				err = errTooManyColumns(row.line)
			} else if !complete {
				if err = s.grow(); err == nil {
					continue
				}
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// parseRow takes one row from the window, unless the window ends before the row does.
func (s *scanner) parseRow() (row gridRow, complete bool) {
	row.line, s.cells = s.line, s.cells[:0]
	at, lineEnd, innerLines := 0, indexLineEnd(s.text), int64(0)
	for len(s.cells) <= maxColumns {
		cell, end := "", -1
		if open := s.openingQuote(at, lineEnd); open >= 0 && row.fault == "" {
			var state quoteState
			switch cell, end, state = s.quotedCell(open); {
			case state == quoteNeedsMore:
				return row, false
			case state == quoteClosed && end > lineEnd:
				innerLines += countLineEnds(s.text[open:end])
				lineEnd = end + indexLineEnd(s.text[end:])
			case state == quoteStray && end <= lineEnd && s.delimiter == "":
				end = -1 // with one column, "Hi" she said can only be text
			case state != quoteClosed:
				row.fault, end = s.quoteFault(state, s.line+innerLines, end > lineEnd), -1
				row.endless = state == quoteTooLong
			}
		}
		if end < 0 {
			end = lineEnd
			if i := strings.Index(s.text[at:lineEnd], s.delimiter); i >= 0 && s.delimiter != "" {
				end = at + i
			}
			cell = s.text[at:end]
		}
		if s.cells = append(s.cells, cell); end == lineEnd {
			break
		}
		at = end + len(s.delimiter)
	}
	next, complete := s.afterLineEnd(lineEnd)
	if complete {
		row.multiline = innerLines > 0
		row.cells, s.text, s.line = s.cells, s.text[next:], s.line+innerLines+1
	}
	return row, complete
}

// openingQuote returns the place of the quote that starts a cell, or -1.
func (s *scanner) openingQuote(at, lineEnd int) int {
	for s.padded && at < lineEnd && s.text[at] == ' ' {
		at++
	}
	if s.quotes && at < lineEnd && s.text[at] == '"' {
		return at
	}
	return -1
}

type quoteState int

const (
	quoteClosed quoteState = iota
	quoteNeedsMore
	quoteUnclosed
	quoteTooLong
	// quoteStray is a closing quote with more text after it in the cell.
	quoteStray
)

// quotedCell reads the cell that opens at a quote, and returns where it ends.
func (s *scanner) quotedCell(open int) (cell string, end int, state quoteState) {
	doubled := false
	for end = open + 1; ; end++ {
		i := strings.IndexByte(s.text[end:], '"')
		switch {
		case i < 0 && s.ended:
			return "", end, quoteUnclosed
		case i < 0 && s.full():
			return "", end, quoteTooLong
		case i < 0:
			return "", end, quoteNeedsMore
		}
		if end += i + 1; end == len(s.text) || s.text[end] != '"' {
			break
		}
		doubled = true
	}
	if cell = s.text[open+1 : end-1]; doubled {
		cell = strings.ReplaceAll(cell, `""`, `"`)
	}
	for end < len(s.text) && s.text[end] == ' ' && s.delimiter != " " {
		end++
	}
	switch rest := s.text[end:]; {
	case len(rest) <= len(s.delimiter) && !s.ended:
		return "", end, quoteNeedsMore
	case rest == "" || rest[0] == '\n' || rest[0] == '\r' || s.delimiter != "" && strings.HasPrefix(rest, s.delimiter):
		return cell, end, quoteClosed
	}
	return "", end, quoteStray
}

func (s *scanner) quoteFault(state quoteState, line int64, pastLine bool) string {
	const remedy = `put the whole cell in quotes, and write each quote inside it as ""`
	where := ""
	if line != s.line {
		where = fmt.Sprintf(" on line %d", line)
	}
	switch {
	case state == quoteTooLong:
		return fmt.Sprintf("a quote%s is not closed within the limit of 16 MiB for a row; %s", where, remedy)
	case state == quoteStray && !pastLine:
		return fmt.Sprintf("a cell%s goes on after its closing quote; %s", where, remedy)
	}
	return fmt.Sprintf("unclosed quote%s; %s", where, remedy)
}
