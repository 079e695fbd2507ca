package extract

import "cmp"

// formField is one of Word's legacy checkboxes or drop-downs, whose answer is in its settings and not in the text.
type formField struct {
	isCheckbox bool
	entries    []string
	// preset holds until the field is given an answer.
	preset, answer *element
}

func (f *formField) take(e element) {
	switch e.Name.Local {
	case "checkBox":
		f.isCheckbox = true
	case "listEntry":
		f.entries = append(f.entries, e.get("val"))
	case "default":
		f.preset = &e
	case "checked", "result":
		f.answer = &e
	}
}

func (f *formField) text() string {
	state := cmp.Or(f.answer, f.preset)
	if f.isCheckbox {
		return checkbox(state != nil && state.isOn())
	}
	chosen := 0
	if state != nil {
		chosen = state.number("val")
	}
	if chosen < 0 || chosen >= len(f.entries) {
		return ""
	}
	return f.entries[chosen]
}
