package extract

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/emersion/go-message"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const errAltChunk = Unreadable("unsupported: a part of its text is embedded in another format, such as RTF; open it in Word and save it again")

// writeAltChunk writes a file that a program has embedded in a docx file, for Word to convert on opening.
func (o *office) writeAltChunk(out *writer, part string) error {
	err := o.writeChunk(out, part)
	if errors.Is(err, errUndeclared) {
		return errAltChunk // --encoding is for whole files.
	}
	return err
}

func (o *office) writeChunk(out *writer, part string) error {
	kind, err := o.contentType(part)
	if err != nil {
		return err
	}
	file, err := o.open(part)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxMarkupBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxMarkupBytes {
		return unreadable("too large: an embedded part is over the limit of %d MiB; divide it", maxMarkupBytes>>20)
	}
	out.style = textStyle{}
	out.gap(paragraphGap)
	defer out.gap(paragraphGap)
	switch kind {
	case "text/html", "application/xhtml+xml":
		return readHTMLFile(out, bytes.NewReader(data), "")
	case "message/rfc822", "multipart/related":
		// This is HTML packed with its pictures (MHTML).
		useCharsets()
		page, err := message.Read(bytes.NewReader(data))
		if err != nil && !message.IsUnknownCharset(err) {
			return err
		}
		return writePart(out, page, "", 0)
	case "text/plain":
		if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil || !utf8.Valid(data) {
			return errAltChunk
		}
		for line := range bytes.Lines(data) {
			out.text(strings.TrimRight(strings.ReplaceAll(string(line), "\f", " "), "\r\n"))
			out.gap(lineGap)
		}
		return nil
	}
	return errAltChunk
}

func (o *office) contentType(part string) (_ string, err error) {
	if o.types == nil {
		o.types = map[string]string{}
		err = o.walk("[Content_Types].xml", handler{start: func(e element) bool {
			o.types[strings.ToLower(cmp.Or(e.get("PartName"), "."+e.get("Extension")))] = e.get("ContentType")
			return true
		}})
	}
	part = strings.ToLower(part)
	kind, _, _ := strings.Cut(cmp.Or(o.types["/"+part], o.types[path.Ext(part)]), ";")
	return strings.ToLower(kind), err
}
