package job

import (
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/spec/schema"
)

func TestParseChoices(t *testing.T) {
	for typed, want := range map[string]string{
		"a, b c,d,": "a|b c|d", "a|b, c": "a|b, c", "a\tb\tc": "a|b|c", "a; b": "a|b", `"a, b", 'c'`: "a, b|c", `["a", "b, c"]`: "a|b, c", "['a', 'b']": "a|b", "[a, b]": "a|b",
		"a\n\n b, c \n": "a|b, c", "\"a\",\n\"b\",": "a|b", "label\tdescription\na\tThe first\nb": "a|b", "1, 2.50": "1|2.50", "```text\na\nb\n```": "a|b",
		"a": "two or more", "": "two or more", "a, a": "repeats", "Intent\na\nb": "header", "a\tx\nb\ty": "several columns", `["a", ["b"]]`: "must be a label",
	} {
		labels, err := ParseChoices(typed)
		var names []string
		for _, label := range labels {
			names = append(names, label.Name)
		}
		if got := strings.Join(names, "|"); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q and %v, want %q", typed, got, err, want)
		}
	}
}

func FuzzParseChoices(f *testing.F) {
	for _, typed := range []string{"a, b", `["a", {"label": "b", "examples": ["x"]}]`, "label;description\na;x\nb;y"} {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		labels, err := ParseChoices(typed)
		if err == nil && (len(labels) < 2 || slices.ContainsFunc(labels, func(l schema.Label) bool { return l.Name == "" || strings.Contains(l.Name, "\n") })) {
			t.Errorf("%q gives %q", typed, labels)
		}
	})
}
