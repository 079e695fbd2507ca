package web

import (
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestTheTopButtonsSendWhatIsTypedBelowThem(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newSite(t, "", Options{})
	s.create("b", s.upload("t.csv", tickets(20)), "large")
	b.do(chromedp.Navigate(s.URL + "/batches/b"))
	b.until(`document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent(testToken + kb.Enter))
	b.sees("Ready to start")
	for _, c := range []struct{ budget, pilot, ended string }{{"7", "3", "3 of 20 rows"}, {"6", "19", "19 of 20 rows"}} {
		b.leave(`(budget.value = "` + c.budget + `", pilot.value = "` + c.pilot + `", document.querySelector("#start button, #resume button").click())`)
		ended := s.await("b", func(b reply) bool { return b.get("pilot.rows").Raw == c.pilot && b.get("state").Str == "paused" })
		want(t, "the budget", ended.get("settings.global_budget.cost_usd").Raw, c.budget)
		b.sees(c.ended)
		b.sees("The pilot has ended")
	}
}

func TestARefusedCommandKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	s.create("b", s.upload("t.csv", tickets(20)), "large")
	refused := s.submit("/batches/b/start", url.Values{"budget": {"1.25"}, "pilot": {"0"}})
	wantText(t, refused.body, `name="budget" value="1.25"`, `id="settings" open`, "“Rows for a pilot”")
}

func TestSavingAJobAgainTakesItsNewBudget(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	form := url.Values{"dataset": {s.upload("t.csv", tickets(10))}, "model": {"small"}, "prompt": {"Label {text}"}, "budget": {"50"}}
	s.enter(form, "create")
	form.Set("budget", "2")
	saved := s.api("GET", s.enter(form, "create").header.Get("Location"), "")
	want(t, "the batch", saved.get("[state,revision,settings.global_budget.cost_usd]").Raw, `["ready",2,2]`)
}
