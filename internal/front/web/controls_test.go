package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestNoControlChangesItsMeaning(t *testing.T) {
	b, s := visit(t, Options{})
	s.create("b", s.upload("t.csv", tickets(20)), "held")
	s.api("POST", "/batches/b/start", "")
	b.open(s, "/batches/b")
	b.tabTo("Pause")
	s.api("POST", "/batches/b/pause", "")
	b.sees("Finished rows are kept")
	want(t, "the focus", b.eval("document.activeElement.textContent"), "Pause")
	b.do(chromedp.KeyEvent(kb.Enter))

	b.press("Change settings", kb.Enter)
	b.press("Budget in US dollars", "7")
	s.api("POST", "/batches/b/resume", `{"global_budget": {"cost_usd": 2}}`)
	s.api("POST", "/batches/b/pause", `{"reason": "too dear"}`)
	b.sees("oo dear")
	b.follow("Save and resume", "pause: too dear")
	want(t, "the batch", s.api("GET", "/batches/b", "").get("[state,settings.global_budget.cost_usd]").Raw, `["paused",2]`)

	b.press("Calls at once", "many")
	b.follow("Save and resume", "“Calls at once” must be a whole number")
	b.reload("That did not work")
	want(t, "the entries", b.eval("[budget.value, concurrency.value]"), "7,many")
}

func TestTwoPressesAreOneSuccess(t *testing.T) {
	b, s := visit(t, Options{})
	s.create("b", s.upload("t.csv", tickets(20)), "held")
	for _, action := range []string{"start", "pause", "resume"} {
		b.open(s, "/batches/b")
		// The first press has reached the server, and its reply is slow.
		b.scriptLeads(fmt.Sprintf(`(async (form) => { const copy = document.body.appendChild(form.cloneNode(true));
			await fetch(form.action, {method: "POST", body: new URLSearchParams(new FormData(form))}); copy.submit() })(document.getElementById(%q))`, action),
			map[bool]string{true: "Paused", false: "running"}[action == "pause"])
		want(t, "the fault after two presses of "+action, b.texts("#fault"), "")
	}
	want(t, "the commands", s.api("GET", "/batches/b", "").get("history.#.action").Raw, `["create","start","pause","resume"]`)
}

func TestARefusedDownloadIsAMessageOnTheBatchsPage(t *testing.T) {
	b, s := visit(t, Options{})
	s.create("b", s.upload("t.csv", "text\n"+strings.Repeat("long ", 8000)+"\n"), "small")
	s.run("b", "")
	b.open(s, "/batches/b")
	b.press("Download", kb.Enter)
	b.follow("Excel workbook", "That did not work")
	want(t, "the page", b.eval("location.pathname"), "/batches/b")
	want(t, "flags in "+b.texts("#fault"), strings.Contains(b.texts("#fault"), "--"), false)
}
