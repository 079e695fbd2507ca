// Package terminal writes for people: colour and tables on a terminal, plain
// lines elsewhere. Nothing that it is given can act on the terminal.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/charmbracelet/lipgloss"
	"golang.org/x/term"

	"github.com/tranche/tranche/internal/text"
)

// Tone is the look of a piece of text.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Strong
	Faint
	Good
	Warning
	Bad
	Command
)

// Span is text in a tone. As an argument of Line or Field it takes the verb %s.
type Span struct {
	Tone Tone
	Text string
}

// Of returns text in this tone.
func (t Tone) Of(text string) Span { return Span{t, text} }

// Screen is standard output or standard error. It is safe for concurrent use.
type Screen struct {
	*device
	silent atomic.Bool
}

// device is what the screens of one file share.
type device struct {
	file       *os.File
	isTerminal bool
	styles     map[Tone]lipgloss.Style

	mu sync.Mutex
	// status is the line that is redrawn in place, below all others.
	status string
	err    error
}

// IsTerminal says whether a person can type at, or is looking at, the file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// New returns a screen that writes to file.
func New(file *os.File) *Screen {
	s := &Screen{device: &device{file: file, isTerminal: IsTerminal(file) && os.Getenv("TERM") != "dumb" && enableEscapes(file)}}
	if s.isTerminal {
		style := lipgloss.NewRenderer(file).NewStyle()
		colour := func(ansi string) lipgloss.Style { return style.Foreground(lipgloss.Color(ansi)) }
		s.styles = map[Tone]lipgloss.Style{
			Strong: style.Bold(true), Faint: style.Faint(true), Good: colour("2"), Warning: colour("3"), Bad: colour("1"), Command: colour("6"),
		}
	}
	return s
}

// Silence makes the screen drop all that it is given, or write it again.
func (s *Screen) Silence(silent bool) { s.silent.Store(silent) }

// Loud returns a screen on the same file that is not silenced with this one.
func (s *Screen) Loud() *Screen { return &Screen{device: s.device} }

// IsTerminal says whether lines can be coloured and redrawn.
func (s *Screen) IsTerminal() bool { return s.isTerminal }

// Width is the number of columns, or 0 where lines can be of any length.
func (s *Screen) Width() int {
	if !s.isTerminal {
		return 0
	}
	if width, _, err := term.GetSize(int(s.file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// Err is the first failure to write.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Screen) render(span Span) string {
	printable := text.Printable(span.Text)
	style, styled := s.styles[span.Tone]
	if !styled {
		return printable
	}
	// Line by line, or the style would pad them to one width.
	lines := strings.Split(printable, "\n")
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return strings.Join(lines, "\n")
}

func (s *Screen) format(format string, args []any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case Span:
			safe[i] = s.render(arg)
		case int, int64, float64:
			safe[i] = arg
		default:
			safe[i] = text.Printable(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(format, safe...)
}

// Line writes one line. Arguments other than numbers take the verb %s.
func (s *Screen) Line(format string, args ...any) { s.write(s.format(format, args) + "\n") }

// Ask writes a question, and leaves the cursor after it.
func (s *Screen) Ask(format string, args ...any) { s.write(s.format(format, args) + " ") }

// Field writes a label and its value, whose further lines are indented under the first.
func (s *Screen) Field(label, format string, args ...any) {
	const labelWidth = 11
	value := strings.ReplaceAll(s.format(format, args), "\n", "\n"+strings.Repeat(" ", labelWidth+1))
	s.write(s.render(Faint.Of(fmt.Sprintf("%-*s", labelWidth, label))) + " " + value + "\n")
}

const eraseLine = "\r\x1b[K"

func (s *Screen) write(lines string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status != "" {
		lines = eraseLine + lines + s.status
	}
	s.put(lines)
}

func (s *Screen) put(data string) {
	if s.silent.Load() {
		return
	}
	if _, err := io.WriteString(s.file, data); s.err == nil {
		s.err = err
	}
}

// Status redraws the last line of a terminal, cut to its width. No spans erase it.
func (s *Screen) Status(spans ...Span) {
	var line strings.Builder
	room := s.Width() - 1
	for _, span := range spans {
		span.Text = fit(strings.ReplaceAll(text.Printable(span.Text), "\n", " "), room)
		room -= lipgloss.Width(span.Text)
		line.WriteString(s.render(span))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if line.String() != s.status && !s.silent.Load() {
		s.status = line.String()
		s.put(eraseLine + s.status)
	}
}

// fit cuts a line to a number of columns.
func fit(line string, columns int) string {
	if lipgloss.Width(line) <= columns {
		return line
	}
	if columns < 2 {
		return ""
	}
	return lipgloss.NewStyle().MaxWidth(columns-1).Render(line) + "…"
}
