package prompt

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// Parse reads a template whose placeholders may use the given names. Braces
// around anything else that looks like a name are an error, unless they are
// doubled; all other braces are plain text.
func Parse(source string, names []string) (*Template, error) {
	known := newVocabulary(names)
	template := Template{broken: findBroken(source, known)}
	var plain strings.Builder
	done := 0
	for pair := range bracePairs(source, known.braced) {
		name, found := known.find(pair.inside)
		switch {
		case found && pair.doubled:
			return nil, errorAt(source, pair.start-1, fmt.Sprintf(
				"{{%s}} has doubled braces; write {%[1]s} to insert the value in quotes, or %%{%[1]s} to insert it verbatim", pair.inside))
		case found:
			before, verbatim := strings.CutSuffix(source[done:pair.start], "%")
			template.placeholders = append(template.placeholders, placeholder{plain.String() + before, name, verbatim})
			plain.Reset()
			done = pair.end
		case !known.resembles(pair.inside):
			continue
		case pair.doubled:
			plain.WriteString(source[done : pair.start-1])
			plain.WriteString(source[pair.start:pair.end])
			done = pair.end + 1
		default:
			return nil, errorAt(source, pair.start, known.explain(pair.inside))
		}
	}
	template.tail = plain.String() + source[done:]
	return &template, nil
}

// Mentions lists, once each, whatever stands in braces and could be a column's
// name. It serves before the columns are known, to find a table's header.
func Mentions(source string) []string {
	var mentions []string
	for pair := range bracePairs(source, nil) {
		name := strings.TrimSpace(pair.inside)
		isCode := strings.ContainsAny(pair.inside, "\r\n") || strings.HasPrefix(name, `"`)
		if name != "" && !pair.doubled && !isCode && !slices.Contains(mentions, name) {
			mentions = append(mentions, name)
		}
	}
	return mentions
}

// bracePair is source[start:end], from an opening brace to its closing one.
type bracePair struct {
	start, end int
	inside     string
	// doubled is set when a second pair of braces stands right around it.
	doubled bool
}

// bracePairs yields the innermost pairs, and those around one of the braced names.
func bracePairs(source string, braced []string) iter.Seq[bracePair] {
	return func(yield func(bracePair) bool) {
		for start := 0; start < len(source); start++ {
			if source[start] != '{' {
				continue
			}
			rest := source[start+1:]
			length := strings.IndexAny(rest, "{}")
			for _, name := range braced {
				if strings.HasPrefix(rest, name+"}") {
					length = max(length, len(name))
				}
			}
			if length < 0 || rest[length] != '}' {
				continue
			}
			end := start + length + 2
			doubled := strings.HasSuffix(source[:start], "{") && strings.HasPrefix(source[end:], "}")
			if !yield(bracePair{start, end, rest[:length], doubled}) {
				return
			}
			start = end - 1
		}
	}
}

func errorAt(source string, offset int, message string) error {
	before := source[:offset]
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return problem.New(problem.InvalidJob, "line %d, column %d of the template: %s",
		1+strings.Count(before, "\n"), column, text.Printable(message))
}
