package dataset

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// escapedCharacters matches how a workbook writes what XML cannot hold.
var escapedCharacters = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

// sharedStrings is a workbook's table of texts. It can be as large as the data,
// so it is kept on disk.
type sharedStrings struct {
	// bounds holds the offset in texts of each string's start, and of the end.
	texts, bounds *os.File
	count         int64
}

func (w *workbook) readSharedStrings(src *source, part string) (_ *sharedStrings, err error) {
	s := &sharedStrings{}
	if s.texts, err = src.tempFile(); err != nil {
		return nil, err
	}
	if s.bounds, err = src.tempFile(); err != nil {
		return nil, err
	}
	texts, bounds := bufio.NewWriter(tempWriter{s.texts}), bufio.NewWriter(tempWriter{s.bounds})
	end := uint64(0)
	add := func(content string) error {
		end += uint64(len(content))
		_, textErr := texts.WriteString(content)
		_, boundErr := bounds.Write(binary.BigEndian.AppendUint64(bounds.AvailableBuffer(), end))
		return cmp.Or(textErr, boundErr)
	}
	if err := add(""); err != nil {
		return nil, err
	}
	err = w.eachElement(part, func(r *partReader, e xml.StartElement) error {
		if e.Name.Local != "si" {
			return nil
		}
		s.count++
		content, err := r.richText()
		return cmp.Or(err, add(content))
	})
	return s, cmp.Or(err, texts.Flush(), bounds.Flush())
}

func (s *sharedStrings) get(index string) (string, error) {
	at, err := strconv.ParseInt(strings.TrimSpace(index), 10, 64)
	if err != nil || at < 0 || at >= s.count {
		return "", damagedWorkbook(fmt.Errorf("there is no shared string %s", quote(index)))
	}
	var bounds [16]byte
	if _, err := s.bounds.ReadAt(bounds[:], at*8); err != nil {
		return "", tempError(err)
	}
	start, end := binary.BigEndian.Uint64(bounds[:]), binary.BigEndian.Uint64(bounds[8:])
	content := make([]byte, end-start)
	_, err = s.texts.ReadAt(content, int64(start))
	return string(content), tempError(err)
}

// richText joins the runs of a string, leaving out its phonetic guide.
func (r *partReader) richText() (string, error) {
	var out strings.Builder
	err := r.children(func(e xml.StartElement) error {
		if e.Name.Local != "t" && e.Name.Local != "rPh" {
			return nil
		}
		run, err := r.text()
		if e.Name.Local == "t" {
			out.WriteString(unescapeCell(run))
		}
		return err
	})
	return out.String(), err
}

func unescapeCell(cell string) string {
	if !strings.Contains(cell, "_x") {
		return cell
	}
	return escapedCharacters.ReplaceAllStringFunc(cell, func(escapes string) string {
		var units []uint16
		for ; escapes != ""; escapes = escapes[len("_x0000_"):] {
			unit, _ := strconv.ParseUint(escapes[2:6], 16, 16) // the pattern has checked it
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}
