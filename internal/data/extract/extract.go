// Package extract reads the text of documents, in reading order. A heading starts
// with #, a table's row is a line with tabs between its cells, and a form feed ends each page.
// Formatting that changes the meaning is spelled out, as in 10^6, ~~900~~ and [x].
package extract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"
)

// Format is a kind of document.
type Format string

// The formats.
const (
	PDF   Format = "pdf"
	Docx  Format = "docx"
	Pptx  Format = "pptx"
	HTML  Format = "html"
	Email Format = "email"
)

// IsMarkup says whether a format's files are themselves text.
func (f Format) IsMarkup() bool { return f == HTML || f == Email }

// FormatOf knows a file by its name, and a PDF also by its first bytes. It returns "" for what is no document.
func FormatOf(name string, head []byte) Format {
	if bytes.HasPrefix(bytes.TrimLeft(head, "\uFEFF \t\r\n"), []byte("%PDF-")) {
		return PDF
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".pdf":
		return PDF
	case ".docx", ".docm":
		return Docx
	case ".pptx", ".pptm":
		return Pptx
	case ".html", ".htm", ".xhtml":
		return HTML
	case ".eml":
		return Email
	}
	return ""
}

const (
	maxFileBytes = 256 << 20
	// maxMarkupBytes is lower, since HTML is parsed into a tree.
	maxMarkupBytes   = 32 << 20
	maxUnpackedBytes = 128 << 20
	maxTextBytes     = 15 << 20
	maxPages         = 5000
	maxPageTime      = 20 * time.Second
	maxDocumentTime  = 5 * time.Minute
)

// Unreadable says why a document gives no text. It starts with its cause: scanned, encrypted, damaged, without text, unsupported, too large or too slow.
type Unreadable string

func (u Unreadable) Error() string { return string(u) }

func unreadable(format string, args ...any) error { return Unreadable(fmt.Sprintf(format, args...)) }

const (
	errEncrypted = Unreadable("encrypted: save a copy that needs no password")
	errPictures  = Unreadable("without text: it holds only pictures; save it as a PDF")
	errTooLong   = Unreadable("too large: its text is over the limit of 15 MiB; divide the file")
	errTooSlow   = Unreadable("too slow: it was not read within the limit of 20 seconds for a page and 5 minutes in all; divide the file, or print it to a new PDF")
)

// Reader extracts one document at a time. Its zero value is ready, and keeps no text.
type Reader struct {
	// CacheDir, if set, keeps each document's text under the hash of its bytes.
	CacheDir string
	// Encoding, if set, is that of HTML files and e-mails which name none.
	Encoding string

	pdf pdfEngine
}

// Text returns a document's text. Its error is Unreadable if the document is to blame.
func (r *Reader) Text(ctx context.Context, format Format, file *io.SectionReader) (string, error) {
	limit := int64(maxFileBytes)
	if format == HTML {
		limit = maxMarkupBytes
	}
	if file.Size() > limit {
		return "", unreadable("too large: the file is over the limit of %d MiB; divide it", limit>>20)
	}
	return r.cached(format, file, func() (string, error) {
		limited, cancel := context.WithTimeoutCause(ctx, maxDocumentTime, errTooSlow)
		defer cancel()
		text, err := r.extract(limited, format, file)
		if err != nil && limited.Err() != nil {
			err = context.Cause(limited)
		}
		return text, err
	})
}

func (r *Reader) extract(ctx context.Context, format Format, file *io.SectionReader) (_ string, err error) {
	var out writer
	switch format {
	case PDF:
		return r.pdf.text(ctx, file)
	case Docx:
		err = readDocx(ctx, &out, file)
	case Pptx:
		err = readPptx(ctx, &out, file)
	case HTML:
		err = readHTMLFile(&out, file, r.Encoding)
	case Email:
		err = readEmail(&out, file, r.Encoding)
	}
	_, explained := errors.AsType[Unreadable](err)
	switch text := out.String(); {
	case explained:
		return "", err
	case err != nil:
		return "", unreadable("damaged: it is not a whole %s file (%v)", format, err)
	case len(text) > maxTextBytes:
		return "", errTooLong
	case out.pictures && strings.TrimSpace(text) == "":
		return "", errPictures
	default:
		return strings.ToValidUTF8(text, "\uFFFD"), nil
	}
}

// Close frees the memory that PDFs needed, and drops the texts that have long gone unused.
func (r *Reader) Close() {
	r.pdf.close()
	r.sweep()
}
