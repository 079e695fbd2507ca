package quote

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFind(t *testing.T) {
	const text = "The “ﬁrst” ship-\nment of 400 nails  cost €40. Then 40 nails came; it’s 40 nails."
	for quote, want := range map[string]string{
		`"first" shipment`: "“ﬁrst” ship-\nment", "nails cost": "nails  cost", "it's": "it’s", "€40.": "€40.", "41 nails": "", "first nails": "", "": "", " ": "",
	} {
		span, found := (&Source{Text: text}).Find(quote, nil)
		if got := text[span.From:span.To]; found != (want != "") || found && got != want {
			t.Errorf("%q is found as %q, %t", quote, got, found)
		}
	}
	source := &Source{Text: text}
	first, _ := source.Find("40 nails", nil)
	if second, _ := source.Find("40 nails", map[Span]bool{first: true}); first.From != strings.Index(text, "40 nails") || second.From != strings.LastIndex(text, "40 nails") {
		t.Errorf("a quote that stands twice is found at %v and %v", first, second)
	}
}

func TestAQuoteCutsNoNumberAndDropsNoPrefix(t *testing.T) {
	const text = "The dose is 25 mg, for $1,000,000 or 2.5 days. It is unsafe to use.TotalDue 7. 他不喜欢猫"
	for quote, want := range map[string]bool{
		"5 mg": false, "is 2": false, "$1,000": false, "000 or": false, "5 days": false, "safe to use": false,
		"25 mg": true, "$1,000,000": true, "2.5 day": true, "Due 7": true, "喜欢猫": true,
	} {
		if _, found := (&Source{Text: text}).Find(quote, nil); found != want {
			t.Errorf("%q is found: %t", quote, found)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add("a “ﬁne” co-\noperative", `"fine" cooperative`)
	f.Fuzz(func(t *testing.T, text, quote string) {
		if !utf8.ValidString(text) || !utf8.ValidString(quote) {
			return
		}
		if span, found := (&Source{Text: text}).Find(quote, nil); found && (span.From >= span.To || !utf8.ValidString(text[span.From:span.To])) {
			t.Errorf("%q is found in %q at %v", quote, text, span)
		}
	})
}
