package schema

import (
	"strings"
	"unicode"
)

// Mismatch says why a reply is not an answer.
type Mismatch struct {
	// Code is "invalid_json" or "schema_mismatch".
	Code string
	// Message is one short line, the same for the same reply, for the model and the user.
	Message string
}

// Check returns the answer in a reply as compact JSON, with its digits and the
// order of its keys kept. It drops leading reasoning, one outer code fence and
// the nulls that stand for absent properties, and repairs nothing else.
func (s *Schema) Check(reply string) (answer []byte, mismatch *Mismatch) {
	found, mismatch := extract(reply)
	if mismatch != nil {
		return nil, mismatch
	}
	return s.validate(found, nullDropper{})
}

func (s *Schema) validate(found *parsed, dropper nullDropper) ([]byte, *Mismatch) {
	err := s.root.Validate(found.value)
	if err != nil && found.hasNull {
		found.narrow(dropper.drop(s.root, found.value))
		err = s.root.Validate(found.value)
	}
	if err != nil {
		return nil, &Mismatch{"schema_mismatch", "the answer does not fit the schema: " + describe(err)}
	}
	return found.compact, nil
}

const openThought, closeThought = "<think>", "</think>"

// extract tries the whole reply first, so that tags inside a valid answer stay.
// Reasoning may lack its opening tag, which some chat templates supply.
func extract(reply string) (*parsed, *Mismatch) {
	whole := unfence(reply)
	found, err := parse(whole)
	if err == nil {
		return found, nil
	}
	if _, rest, reasoned := strings.Cut(reply, closeThought); reasoned {
		found, errAfter := parse(unfence(rest))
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

// DropReasoning removes a leading <think>…</think> block, and the blank space
// around it, from an answer that has no schema.
func DropReasoning(text string) string {
	thought, opened := strings.CutPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), openThought)
	if _, answer, closed := strings.Cut(thought, closeThought); opened && closed {
		return strings.TrimLeftFunc(answer, unicode.IsSpace)
	}
	return text
}
