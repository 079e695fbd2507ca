package dataset

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/tranche/tranche/internal/problem"
)

const byteOrderMark = "\uFEFF"

// charset is a text encoding and its name for people.
type charset struct {
	name string
	// encoding is nil for UTF-8.
	encoding encoding.Encoding
}

// wide reports whether the encoding is UTF-16 or UTF-32.
func (c charset) wide() bool {
	return c.encoding != nil && strings.HasPrefix(strings.ToUpper(c.name), "UTF")
}

var (
	utf8Charset = charset{"UTF-8", nil}
	windows1252 = charset{"Windows-1252", charmap.Windows1252}
	utf16LE     = charset{"UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf16BE     = charset{"UTF-16", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}

	errUndecodable = errors.New("undecodable text")
)

// textSource is a source read as text.
type textSource struct {
	src *source
	charset
}

// decodeText runs read on the source's text. With nothing to go by it tries
// UTF-8, and starts again in Windows-1252 if that fails and this is plausible.
func decodeText(b *builder, src *source, read func(textSource) error) error {
	set, certain, err := chooseCharset(src.head, b.opts.Encoding)
	if err != nil {
		return err
	}
	t := textSource{src, set}
	if err = read(t); errors.Is(err, errUndecodable) {
		line, sample, plausible := t.firstUndecodable(), "", false
		if !certain {
			if sample, plausible, err = surveyWindows1252(src.open()); err != nil {
				return err
			}
		}
		if !plausible {
			return errorAt(line, "the text is not valid %s; save the file as UTF-8, or name its encoding with --encoding, such as gbk, shift_jis, windows-1250, windows-1251 or macintosh", set.name)
		}
		if err := b.restart(); err != nil {
			return err
		}
		t.charset = windows1252
		err = read(t)
		b.warn("line %d is not UTF-8, so the file was read as Windows-1252: %s. If that looks wrong, pass --encoding", line, quote(sample))
	}
	if t.encoding != nil {
		b.staged.Detected += ", " + t.name
	}
	return err
}

// chooseCharset goes by a byte-order mark, then by the name given, then by zero bytes.
func chooseCharset(head []byte, named string) (set charset, certain bool, err error) {
	if named != "" {
		if set, err = namedCharset(named); err != nil {
			return set, false, err
		}
	}
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	switch {
	case starts(byteOrderMark):
		return utf8Charset, true, nil
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return charset{"UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)}, true, nil
	case starts("\xff\xfe"):
		return utf16LE, true, nil
	case starts("\xfe\xff"):
		return utf16BE, true, nil
	case named != "" && !strings.EqualFold(named, "utf-16"): // which names no byte order
		return set, true, nil
	case looksLikeUTF16(head, 0):
		return utf16LE, true, nil
	case looksLikeUTF16(head, 1):
		return utf16BE, true, nil
	case named != "":
		return set, true, nil
	case bytes.Count(head, []byte{0}) > max(4, len(head)/50):
		return set, false, errors.New("it is binary data, not UTF-8 text or a table format that is known; if it is text, name its encoding with --encoding")
	}
	return utf8Charset, false, nil
}

// looksLikeUTF16 looks for ASCII characters whose byte is at the given side of a pair.
func looksLikeUTF16(head []byte, side int) bool {
	ascii, lineEnds := 0, 0
	for at := 0; at+1 < len(head); at += 2 {
		switch low, high := head[at+side], head[at+1-side]; {
		case high != 0:
		case low == 0:
			return false
		case low == '\n' || low == '\r':
			lineEnds++
			fallthrough
		case low < utf8.RuneSelf:
			ascii++
		}
	}
	return ascii > len(head)/4 || lineEnds > 0 && (ascii > len(head)/20 || lineEnds > 1 && !utf8.Valid(head))
}

func namedCharset(name string) (charset, error) {
	label := strings.ToLower(strings.TrimSpace(name))
	// Python's names are what many people know.
	if alias, ok := map[string]string{
		"utf-8-sig": "utf-8", "utf_8": "utf-8", "utf16": "utf-16", "utf-16-le": "utf-16le", "utf-16-be": "utf-16be",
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
		return charset{}, problem.New(problem.Usage, "unknown --encoding %q; use a name such as utf-8, utf-16, windows-1252, gbk or shift_jis", name)
	case unicode.UTF8:
		return utf8Charset, nil
	}
	return charset{name, found}, nil
}

// open reads the text from its start as UTF-8, without a byte-order mark. It
// fails with errUndecodable rather than replace anything.
func (t textSource) open() io.Reader {
	in := t.src.open()
	if t.encoding != nil {
		in = transform.NewReader(in, t.encoding.NewDecoder())
	}
	// UTF-16 and UTF-32 can hold the replacement character itself.
	return &checkedReader{in: in, replaced: t.encoding != nil && !t.wide()}
}

// head returns the start of the text. A fault in it is left for the reader to meet.
func (t textSource) head() string {
	head, _ := io.ReadAll(io.LimitReader(t.open(), headBytes))
	return string(head)
}

func (t textSource) firstUndecodable() int64 {
	counter := lineCounter{line: 1}
	_, _ = io.Copy(&counter, t.open()) // it stops at the fault
	return counter.line
}

// checkedReader passes on whole, valid characters.
type checkedReader struct {
	in io.Reader
	// replaced says that a replacement character is a decoder's sign of failure.
	replaced, started bool
	buffer            [32 << 10]byte
	// ready is checked, and partial is a character whose end is still to come.
	ready, partial []byte
	err            error
}

func (c *checkedReader) Read(p []byte) (int, error) {
	for len(c.ready) == 0 {
		if c.err != nil {
			return 0, c.err
		}
		c.fill()
	}
	n := copy(p, c.ready)
	c.ready = c.ready[n:]
	return n, nil
}

func (c *checkedReader) fill() {
	kept := copy(c.buffer[:], c.partial)
	n, err := c.in.Read(c.buffer[kept:])
	data := c.buffer[:kept+n]
	end := len(data)
	for at := max(0, end-utf8.UTFMax+1); at < end && !errors.Is(err, io.EOF); at++ {
		if !utf8.FullRune(data[at:]) {
			end = at
		}
	}
	c.ready, c.partial, c.err = data[:end], data[end:], err
	if !utf8.Valid(c.ready) || c.replaced && bytes.Contains(c.ready, []byte("\uFFFD")) {
		bad := 0
		for {
			r, size := utf8.DecodeRune(c.ready[bad:])
			if r == utf8.RuneError && (size <= 1 || c.replaced) {
				break
			}
			bad += size
		}
		c.ready, c.err = c.ready[:bad], errUndecodable
	}
	if !c.started && len(c.ready) > 0 {
		c.ready, c.started = bytes.TrimLeft(c.ready, byteOrderMark), true
	}
}
