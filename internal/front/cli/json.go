package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"unicode"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
)

// jsonOutput is standard output, for JSON.
func jsonOutput() io.Writer {
	if terminal.IsTerminal(os.Stdout) {
		return &controlEscaper{out: os.Stdout}
	}
	return os.Stdout
}

// controlEscaper spells out the control characters that JSON allows in strings
// but that a terminal would act on.
type controlEscaper struct {
	out io.Writer
	// partial is the start of a character that the last write ended in.
	partial []byte
}

func (e *controlEscaper) Write(data []byte) (int, error) {
	var escaped bytes.Buffer
	rest := append(e.partial, data...)
	for len(rest) > 0 && utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if r < ' ' && r != '\n' && r != '\r' && r != '\t' || r >= 0x7f && r <= 0x9f || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.Write(rest[:size])
		}
		rest = rest[size:]
	}
	e.partial = bytes.Clone(rest)
	_, err := e.out.Write(escaped.Bytes())
	return len(data), err
}

// printArray writes values as they come, one on a line.
func printArray[T any](a *app, values iter.Seq2[T, error]) error {
	out := bufio.NewWriterSize(jsonOutput(), 64<<10)
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	opening, closing := "[\n", "[]\n"
	for value, err := range values {
		if line.Reset(); err == nil {
			err = encoder.Encode(value)
		}
		if err != nil {
			return err
		}
		a.printed = true
		fmt.Fprintf(out, "%s%s", opening, bytes.TrimSpace(line.Bytes()))
		opening, closing = ",\n", "\n]\n"
	}
	fmt.Fprint(out, closing)
	return problem.Default(problem.Output, out.Flush())
}
