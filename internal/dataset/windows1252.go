package dataset

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Any bytes decode as Windows-1252, so the result is judged by its runs of
// bytes above ASCII. In Western text they are short, and are either letters
// within words or punctuation around them.
const (
	inWordMarks = "’‘´–—…·•\u00a0\u00ad®™“”«»°×"
	freeMarks   = inWordMarks + "„€£¥¢©§¿¡±²³¼½¾÷‹›"
	rareMarks   = "ƒˆ˜¤¦¨¬¯¸‡"
)

// surveyWindows1252 reports whether all of in is plausible as Windows-1252,
// with a sample of the text from around its first byte above ASCII.
func surveyWindows1252(in io.Reader) (sample string, plausible bool, err error) {
	var (
		reader    = bufio.NewReaderSize(in, 64<<10)
		run       []byte
		before    byte
		runs, odd int
	)
	for {
		chunk, err := reader.ReadSlice('\n')
		ended := errors.Is(err, io.EOF)
		if ended {
			chunk = append(slices.Clip(chunk), '\n')
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", false, err
		}
		for at, c := range chunk {
			if c >= utf8.RuneSelf {
				if sample == "" {
					sample = strings.TrimSpace(fromWindows1252(chunk[max(0, at-20):min(len(chunk), at+30)]))
				}
				if run = append(run, c); len(run) > 256 {
					return "", false, nil
				}
				continue
			}
			if len(run) > 0 {
				decoded := fromWindows1252(run)
				if strings.ContainsFunc(decoded, undefinedIn1252) || isUTF8Sequence(run) {
					return "", false, nil
				}
				if runs++; oddRun(rune(before), decoded, rune(c)) {
					odd++
				}
				run = run[:0]
			}
			before = c
		}
		if ended {
			return sample, odd*25 <= runs, nil
		}
	}
}

func fromWindows1252(raw []byte) string {
	var out strings.Builder
	for _, c := range raw {
		out.WriteRune(charmap.Windows1252.DecodeByte(c))
	}
	return out.String()
}

func undefinedIn1252(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) }

// isUTF8Sequence finds a file of mixed encodings. It passes what is UTF-8 only
// by chance, such as ß“ or é…”.
func isUTF8Sequence(run []byte) bool {
	return utf8.Valid(run) && (run[0] <= 0xc5 || run[0] == 0xe2 || len(run) > 3)
}

func oddRun(before rune, run string, after rune) bool {
	if strings.ContainsAny(run, rareMarks) {
		return true
	}
	solid := 0 // characters that are not everyday punctuation
	previous := before
	for _, r := range run {
		switch {
		case unicode.IsUpper(r) && unicode.IsLower(previous):
			return true
		case !unicode.IsLetter(r) && !strings.ContainsRune(inWordMarks, r) && unicode.IsLetter(previous) &&
			(unicode.IsLetter(after) || strings.ContainsRune("‚„¹", r)):
			return true
		case !strings.ContainsRune(freeMarks, r):
			solid++
		}
		previous = r
	}
	inWord := unicode.IsLetter(before) || unicode.IsLetter(after)
	return solid > 3 || solid > 1 && !inWord
}
