package prompt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

const (
	word = `[\pL\pM\pN_][\pL\pM\pN_-]*`
	// steps lead into a value, as in .field, [0] and .method().
	steps = `(\.` + word + `|\[[^\[\]\n]*\]|\(\))`
)

var (
	oneName   = regexp.MustCompile(`^` + word + steps + `*$`)
	fewWords  = regexp.MustCompile(`^` + word + `( ` + word + `){1,3}$`)
	pathInto  = regexp.MustCompile(`^(.+?)` + steps + `+$`)
	hasLetter = regexp.MustCompile(`\pL`)
)

// vocabulary is the names that a template may use.
type vocabulary struct {
	names []string
	// unusual names are more than one word, and braced ones hold a brace.
	unusual, braced []string
}

func newVocabulary(names []string) *vocabulary {
	var v vocabulary
	seen := map[string]bool{"": true}
	for _, name := range names {
		if seen[name] {
			continue
		}
		seen[name] = true
		v.names = append(v.names, name)
		if !oneName.MatchString(name) {
			v.unusual = append(v.unusual, name)
		}
		if strings.ContainsAny(name, "{}") {
			v.braced = append(v.braced, name)
		}
	}
	return &v
}

func (v *vocabulary) find(inside string) (string, bool) {
	if strings.ContainsAny(inside, "\r\n") {
		// A block of code that holds one word is not that column.
		return inside, slices.Contains(v.names, inside)
	}
	return record.FindName(v.names, inside)
}

// resembles reports whether what stands in braces was likely meant as a name,
// unlike a JSON example, a block of code or the count in a pattern.
func (v *vocabulary) resembles(inside string) bool {
	name := strings.TrimSpace(inside)
	if strings.ContainsAny(inside, "\r\n") || !hasLetter.MatchString(name) {
		return false
	}
	if _, isPath := v.pathStart(name); isPath || oneName.MatchString(name) || fewWords.MatchString(inside) {
		return true
	}
	return len(name) > 5 && !strings.Contains(name, `"`) && text.Nearest(name, v.unusual) != ""
}

// pathStart returns the known name that a path such as user.email leads into.
func (v *vocabulary) pathStart(path string) (string, bool) {
	if match := pathInto.FindStringSubmatch(path); match != nil {
		return record.FindName(v.names, match[1])
	}
	return "", false
}

// explain says what to do about an unknown name.
func (v *vocabulary) explain(inside string) string {
	name, shown := strings.TrimSpace(inside), text.Clip(inside, 80)
	if start, isPath := v.pathStart(name); isPath {
		return fmt.Sprintf("{%s} is a path into a value, which templates do not follow; write {%s} to insert the whole value", shown, start)
	}
	alike := slices.DeleteFunc(slices.Clone(v.names), func(other string) bool { return !strings.EqualFold(strings.TrimSpace(other), name) })
	if len(alike) > 1 {
		return fmt.Sprintf("{%s} could be any of %q; spell it exactly as one of them", shown, alike)
	}
	return fmt.Sprintf("{%s} is not a known column or field; %s (for plain text, write {{%[1]s}})", shown, text.Suggest(name, v.names))
}
