package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tranche/tranche/internal/text"
)

func TestTwentyRowsAreReviewedByKeyboardAndOutliveARestart(t *testing.T) {
	b, s := visit(t, Options{})
	s.classify("b", s.upload("q.csv", questions(77)), "votes", 3)
	b.open(s, "/batches/b")
	b.follow("Review", "66.7% sure")
	key := func(keys string, reviewed int) {
		t.Helper()
		b.until(`document.activeElement.id === "value-0"`)
		b.keys(keys, fmt.Sprint(reviewed, " reviewed"))
	}
	row := func() string { return b.eval(`document.querySelector("[name=row]").value`) }
	first := row()
	key("stl"+kb.Backspace+" lim"+kb.Enter, 1)
	key(kb.ArrowRight, 1)
	key(kb.ArrowLeft, 1)
	key(kb.ArrowLeft, 0)
	want(t, "the row after two undos", row(), first)

	wanted := map[string]string{}
	for i := range 20 {
		keys := kb.Enter
		if i%4 == 0 {
			keys, wanted["Q"+row()] = "pw"+kb.ArrowDown+kb.Enter, "passcode_wrong"
		}
		key(keys, i+1)
	}
	s.stop()
	s.start(testToken)
	got := map[string]string{}
	for line := range strings.Lines(s.api("GET", "/batches/b/export?where=corrected", "").body) {
		got[reply{body: line}.get("input.id").Str] = reply{body: line}.get("output.label").Str
	}
	want(t, "the corrections in the export", fmt.Sprint(got), fmt.Sprint(wanted))
	want(t, "the rows reviewed", s.api("GET", "/batches/b/labels", "").get("reviewed").Int(), 20)
}

func TestABlindAuditNarrowsAsRowsAreAnswered(t *testing.T) {
	b, s := visit(t, Options{})
	s.classify("b", s.upload("q.csv", questions(4*77)))
	b.open(s, "/batches/b/review?queue=audit")
	b.follow("Draw the sample", "0 of 300 sampled rows")
	var widths []float64
	for i := range 12 {
		want(t, "the model's answer", b.texts(".said"), "")
		b.until(`document.activeElement.id === "value-0"`)
		b.keys(b.eval(`document.querySelector("#review dd").innerText.match(/my (.*)\?/)[1]`)+kb.Enter, fmt.Sprint(i+1, " of 300"))
		accuracy := s.api("GET", "/batches/b/audit", "").get("fields.label.accuracy")
		widths = append(widths, accuracy.Get("high").Num-accuracy.Get("low").Num)
		b.sees("between " + text.Percent(accuracy.Get("low").Num))
	}
	want(t, fmt.Sprint("the range narrows: ", widths), widths[11] < 0.7*widths[0], true)
	b.until(`document.activeElement.id === "value-0"`)
	b.keys(kb.ArrowLeft, "11 of 300")
}
