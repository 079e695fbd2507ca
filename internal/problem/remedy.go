package problem

import (
	"fmt"
	"regexp"
	"strings"
)

// Remedy is something that a message tells its reader to do: set an option, or run a command.
// A format marks one with backticks, as in "pass `--header-row %d`" or "type: `tranche retry %s`".
type Remedy struct {
	Option  string   `json:"option,omitempty"`
	Value   string   `json:"value,omitempty"`
	Command []string `json:"command,omitempty"`
	// text is how the message has it, which is as it is typed in a terminal.
	text string
}

// Message is text for a user, with its remedies as data, so that each front can word them. In JSON it is its text.
type Message struct {
	Text     string
	Remedies []Remedy
}

func (m Message) String() string { return m.Text }

// MarshalText implements encoding.TextMarshaler.
func (m Message) MarshalText() ([]byte, error) { return []byte(m.Text), nil }

// Worded returns the text with each remedy as word has it. One for which word returns "" stays.
func (m Message) Worded(word func(Remedy) string) string {
	var pairs []string
	for _, remedy := range m.Remedies {
		if worded := word(remedy); worded != "" {
			pairs = append(pairs, remedy.text, worded)
		}
	}
	return strings.NewReplacer(pairs...).Replace(m.Text)
}

var (
	marked = regexp.MustCompile("`((?:-|tranche )[^`]*)`")
	// A format's own marks are told from any in its arguments by bytes that are not text.
	filled = regexp.MustCompile("\x00\x01([^\x00]*)\x00\x02")
)

type remedied struct {
	error
	remedies []Remedy
}

func (r *remedied) Unwrap() error { return r.error }

// Errorf is fmt.Errorf for an error with remedies: those that its format marks, and those of any Message among its arguments.
func Errorf(format string, args ...any) error {
	var remedies []Remedy
	for _, arg := range args {
		if m, ok := arg.(Message); ok {
			remedies = append(remedies, m.Remedies...)
		}
	}
	if remedies == nil && !strings.Contains(format, "`") {
		return fmt.Errorf(format, args...)
	}
	for _, found := range filled.FindAllStringSubmatch(fmt.Errorf(marked.ReplaceAllString(format, "\x00\x01$1\x00\x02"), args...).Error(), -1) {
		remedy := Remedy{text: found[1]}
		switch name, value, _ := strings.Cut(remedy.text, " "); name {
		case "tranche":
			remedy.Command = strings.Fields(value)
		case "-m":
			remedy.Option, remedy.Value = "model", value
		default:
			remedy.Option, remedy.Value = strings.TrimLeft(name, "-"), value
		}
		remedies = append(remedies, remedy)
	}
	return &remedied{fmt.Errorf(marked.ReplaceAllString(format, "$1"), args...), remedies}
}

// Messagef is Errorf for a warning.
func Messagef(format string, args ...any) Message { return MessageOf(Errorf(format, args...)) }

// MessageOf returns an error's text, with the remedies of all that it wraps.
func MessageOf(err error) Message { return Message{err.Error(), remediesOf(err)} }

func remediesOf(err error) (remedies []Remedy) {
	switch err := err.(type) { //nolint:errorlint // Every error of the tree is wanted.
	case *remedied:
		return append(remediesOf(err.error), err.remedies...)
	case interface{ Remedies() []Remedy }:
		return err.Remedies()
	case interface{ Unwrap() error }:
		return remediesOf(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			remedies = append(remedies, remediesOf(inner)...)
		}
	}
	return remedies
}
