package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tranche/tranche/internal/problem"
)

const (
	byteOrderMark  = "\uFEFF"
	encodingRemedy = "save the file as UTF-8, or name its encoding with `--encoding`, such as windows-1252 (Western European), windows-1250 (Czech, Polish), " +
		"windows-1254 (Turkish), windows-1251 (Cyrillic), gbk (Chinese), shift_jis (Japanese) or utf-16le"
)

// charset is a text encoding and its name for people.
type charset struct {
	name     string
	encoding encoding.Encoding
}

// UTF-8 is checked and not decoded, since its decoder would replace bad bytes.
var utf8Charset = charset{"UTF-8", encoding.Nop}

// namedCharset returns UTF-8 for "".
func namedCharset(name string) (charset, error) {
	label := strings.ToLower(strings.TrimSpace(name))
	// Python's names are what many people know.
	if alias, ok := map[string]string{
		"": "utf-8", "utf-8-sig": "utf-8", "utf_8": "utf-8", "utf16": "utf-16", "utf-16-le": "utf-16le", "utf-16-be": "utf-16be",
		"latin-1": "latin1", "cp932": "shift_jis", "cp936": "gbk", "cp949": "euc-kr", "cp950": "big5",
		"macroman": "macintosh", "mac-roman": "macintosh", "mac_roman": "macintosh",
	}[label]; ok {
		label = alias
	}
	found, err := htmlindex.Get(label)
	if err != nil {
		found, _ = ianaindex.IANA.Encoding(label)
	}
	switch found {
	case nil, encoding.Replacement:
		return charset{}, problem.New(problem.Usage, "unknown `--encoding` %q; use a name such as utf-8, utf-16, windows-1252, gbk or shift_jis", name)
	case unicode.UTF8:
		return utf8Charset, nil
	}
	return charset{name, found}, nil
}

// textSource is a source read as text.
type textSource struct {
	src *source
	charset
}

// asText reads a source in the named charset, unless a byte-order mark overrules it.
func asText(src *source, named charset) textSource {
	switch start := string(src.head[:min(3, len(src.head))]); {
	case start == byteOrderMark:
		named = utf8Charset
	case strings.HasPrefix(start, "\xff\xfe"), strings.HasPrefix(start, "\xfe\xff"):
		named = charset{"UTF-16", encoding.Nop}
	}
	return textSource{src, named}
}

// open reads the text from its start as UTF-8, without a byte-order mark. It
// fails with encoding.ErrInvalidUTF8 rather than replace anything.
func (t textSource) open() io.Reader {
	check := encoding.UTF8Validator
	if t.encoding != encoding.Nop {
		check = unreplaced{check}
	}
	return transform.NewReader(bufio.NewReaderSize(t.src.open(), headBytes), transform.Chain(unicode.BOMOverride(t.encoding.NewDecoder()), check))
}

// unreplaced fails at the replacement character, by which a decoder marks bytes that it does not know.
type unreplaced struct{ transform.Transformer }

func (u unreplaced) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = u.Transformer.Transform(dst, src, atEOF)
	if at := bytes.Index(dst[:nDst], []byte("\uFFFD")); at >= 0 {
		return at, at, encoding.ErrInvalidUTF8
	}
	return nDst, nSrc, err
}

// head returns the start of the text. A fault in it is left for the reader to meet.
func (t textSource) head() string {
	head, _ := io.ReadAll(io.LimitReader(t.open(), headBytes))
	return string(head)
}

// read runs a reader of the text. It turns a failure to decode into an error with the line and the remedy.
func (t textSource) read(remedy string, reader func() error) error {
	// Zero bytes are valid UTF-8, but no text has many.
	if head := t.head(); strings.Count(head, "\x00") > max(1, len(head)/50) {
		return errorAt(1, "it is binary data, or text that is not %s; "+remedy, t.name)
	}
	err := reader()
	if !errors.Is(err, encoding.ErrInvalidUTF8) {
		return err
	}
	counter := lineCounter{line: 1}
	_, _ = io.Copy(&counter, t.open()) // it stops at the fault
	return errorAt(counter.line, "the text is not valid %s; "+remedy, t.name)
}

// decodeText runs read on the source's text.
func decodeText(b *builder, src *source, read func(textSource) error) error {
	named, err := namedCharset(b.opts.Encoding)
	if err != nil {
		return err
	}
	t := asText(src, named)
	if err = t.read(encodingRemedy, func() error { return read(t) }); t.charset != utf8Charset {
		b.staged.Detected += ", " + t.name
	}
	return err
}
