package schema

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

// Mismatch says why a reply is not an answer.
type Mismatch struct {
	// Code is "invalid_json" or "schema_mismatch".
	Code string
	// Message is one short line, the same for the same reply, for the model and the user.
	Message string
}

// Check returns the answer in a reply as compact JSON, with its digits and the
// order of its keys kept. It drops leading reasoning and one outer code fence,
// mends what can mean only one thing, and fills in defaults.
func (s *Schema) Check(reply string) (answer []byte, mismatch *Mismatch) {
	found, mismatch := extract(reply)
	if mismatch != nil {
		return nil, mismatch
	}
	return s.validate(found, mend)
}

func (s *Schema) validate(found *parsed, mender edit) ([]byte, *Mismatch) {
	mismatch := func(why string) *Mismatch {
		return &Mismatch{"schema_mismatch", "the answer does not fit the schema: " + why}
	}
	err := s.root.Validate(found.value)
	if err != nil {
		found.replace(mender.apply(s.root, found.value))
		err = s.root.Validate(found.value)
	}
	if err != nil {
		return nil, mismatch(describe(err))
	}
	if object, _ := found.value.(map[string]any); besideThePoint(s.root, object) {
		return nil, mismatch("it has none of the schema's properties, only " + text.Printable(showList(slices.Sorted(maps.Keys(object)))))
	}
	if s.mayDefault {
		if filled := edit(fillDefaults).apply(s.root, found.value); s.root.Validate(filled) == nil {
			found.replace(filled)
		}
	}
	return found.compact, nil
}

const openThought, closeThought = `(<think(ing)?>|\[THINK\])`, `(</think(ing)?>|\[/THINK\])`

var (
	thoughtStart, thoughtEnd = regexp.MustCompile(openThought), regexp.MustCompile(closeThought)
	leadingThoughts          = regexp.MustCompile(`(?s)\A(\s*` + openThought + `.*?(` + closeThought + `|\z))+\s*`)
	// An end tag within a line, or set off as a word, is more likely part of an answer that is about such tags.
	unopenedThought = regexp.MustCompile(`(?s)\A(.*?([^ \x60"']|\n +))??` + closeThought + `[ \r]*(\n\s*|\z)`)
)

// extract tries the whole reply first, so that tags inside a valid answer stay.
// Reasoning may lack its opening tag, which some chat templates supply.
func extract(reply string) (*parsed, *Mismatch) {
	whole := unfence(reply)
	found, err := parse(whole)
	if err == nil {
		return found, nil
	}
	if end := thoughtEnd.FindStringIndex(reply); end != nil {
		found, errAfter := parse(unfence(reply[end[1]:]))
		if errAfter == nil {
			return found, nil
		}
		if !strings.HasPrefix(whole, "{") {
			err = errAfter
		}
	}
	return nil, &Mismatch{"invalid_json", "the reply is not valid JSON: " + err.Error()}
}

// unfence removes a Markdown code fence that encloses all of s.
func unfence(s string) string {
	s = strings.TrimSpace(s)
	if !strings.HasPrefix(s, "```") && !strings.HasPrefix(s, "~~~") {
		return s
	}
	opened := strings.TrimLeft(s, s[:1])
	body, closed := strings.CutSuffix(opened, s[:len(s)-len(opened)])
	if !closed {
		return s
	}
	body = strings.TrimLeft(body, " \t")
	if body != "" && unicode.IsLetter(rune(body[0])) {
		// The name of a language, unless it is all there is, as in ```true```.
		code := strings.TrimLeftFunc(body, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
		if strings.TrimSpace(code) != "" {
			body = code
		}
	}
	return strings.TrimSpace(body)
}

// DropReasoning removes leading blocks of reasoning, and the blank space around
// them, from a reply that has no schema. One that never ends leaves nothing.
func DropReasoning(reply string) string {
	if !strings.Contains(reply, "think") && !strings.Contains(reply, "THINK") {
		return reply // Most replies, which need no slower search.
	}
	thought := leadingThoughts.FindString(reply)
	if unopened := unopenedThought.FindString(reply); thought == "" && !thoughtStart.MatchString(unopened) {
		thought = unopened
	}
	return reply[len(thought):]
}

// AnswersNothing reports whether an answer that is valid has only keys that the schema does not ask for.
func (s *Schema) AnswersNothing(answer []byte) bool {
	object := map[string]any{}
	for _, field := range record.Parse(answer) {
		object[field.Name] = nil
	}
	return besideThePoint(s.root, object)
}
