package web

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// shown is a page in some state: an address, and a script that brings it there.
type shown struct{ name, path, script, text string }

// fill gives a site batches in every state, and lists the pages that show them.
func fill(s *site, rows int) []shown {
	version, nasty := s.upload("tickets.csv", tickets(rows)), s.upload(url.QueryEscape(hostile), hostileTable())
	work := filepath.Join(s.folder, "work")
	if err := os.CopyFS(work, fstest.MapFS{"notes.txt": {Data: []byte("Release notes\nThis is a draft.\nThanks.\n")}}); err != nil {
		s.Fatal(err)
	}
	s.create("hostile", nasty, "echo", "title", hostile, "output_schema", "label")
	s.create("agent", s.upload("tasks.csv", "text\nFinish the release notes\n"), "agent", "prompt_template", "Do this: {text}", "output_schema", nil,
		"workspace", pairs("dir", work, "init_mode", "copy"), "allowed_tools", []string{"edit_file", "save_output"})
	s.create("locked", version, "locked")
	s.create("short", version, "large", "global_budget", pairs("model_calls", 6), "system_prompt", "Be brief.")
	s.create("later", version, "small", "system_prompt", "Be keepComplete.")
	for _, name := range []string{"small", "medium", "large"} {
		s.create("pilot-"+name, version, name, "title", "Pilot of "+name)
		s.api("POST", "/batches/pilot-"+name+"/start", fmt.Sprintf(`{"pilot": %d}`, min(rows/2, 60)))
	}
	s.create("routing", version, "medium", "title", "Route support tickets", "output_schema", "label: billing|bug|account|shipping, urgent: bool",
		"global_budget", pairs("cost_usd", float64(rows)/12000), "concurrency", 24, "max_output_tokens", 10)
	for _, id := range []string{"hostile", "agent", "locked", "short", "routing"} {
		s.api("POST", "/batches/"+id+"/start", "")
	}
	for _, id := range []string{"hostile", "agent", "locked", "short", "pilot-small", "pilot-medium", "pilot-large", "routing"} {
		s.await(id, func(b reply) bool { return b.get("state").Str != "running" })
	}
	s.create("gaps", s.upload("gaps.csv", "id,text\n1,Hello\n2,\n3, \n4,Goodbye\n"), "small")
	s.run("gaps", "")
	s.create("half-pilot", version, "large", "global_budget", pairs("model_calls", 4), "system_prompt", "Be kind.")
	s.run("half-pilot", `{"pilot": 10}`)
	s.classify("intents", s.upload("questions.csv", questions(rows+154)), "votes", 3)
	s.api("POST", "/batches/intents/audit", `{"rows": 30}`)
	for _, row := range s.api("GET", "/batches/intents/audit/rows?limit=20", "").get("@this").Array() {
		s.api("POST", "/batches/intents/audit/answers", fmt.Sprintf(`{"edits": [{"row": %s, "values": {"label": %s}}]}`, row.Get("row").Raw, row.Get("input.intent").Raw))
	}
	s.quoteOrders()
	s.create("live", version, "held", "title", "Route this week's tickets", "concurrency", 4)
	s.api("POST", "/batches/live/start", "")
	for range 10 {
		s.permits <- struct{}{}
	}
	s.await("live", func(b reply) bool { return b.get("counts.succeeded").Int() >= 9 })

	submit := `document.querySelector("main button.primary").click()`
	return []shown{
		{"batches", "/batches", "", "Route support tickets"},
		{"datasets", "/datasets", "", "tickets.csv"},
		{"dataset", "/datasets/" + version, "", "First rows"},
		{"dataset-hostile", "/datasets/" + nasty, "", hostile[:30]},
		{"upload-refused", "/new", chooseFile("a,b\n1,2,3\n", false) + submit, "line 2"},
		{"dataset-bad-rows", "/datasets", chooseFile("Report\n\na,b\n1,2\n3,4\n5,6\n1,2,3\n", true) + submit, "1 bad row"},
		{"delete-batch", "/batches/routing/delete", "", "gone for good"},
		{"delete-data", "/datasets/" + version + "/delete", "", "Delete them first"},
		{"models", "/models", "", "ELSEWHERE_API_KEY"},
		{"job-intents", "/new?from=intents", "", "Ways to run it"},
		{"preflight-intents", "/new?from=intents", `confidence.value = "";` + submit, "77 choices"},
		{"preflight-blocked", "/new?from=routing", `model.value = "keyless";` + submit, "cannot be started yet"},
		{"grid", "/batches/intents/items?order=confidence", "", "66.7% sure"},
		{"grid-download", "/batches/orders/items", `document.getElementById("download-shown").open = true`, "a line for each"},
		{"grid-editing", "/batches/routing/items?after=20&edit=22", "", "Save"},
		{"grid-hostile", "/batches/hostile/items?edit=1", "", hostile[:30]},
		{"review", "/batches/intents/review", `const box = document.getElementById("value-0"); box.value = "ca"; box.dispatchEvent(new Event("input"))`, "cash_declined"},
		{"review-hostile", "/batches/hostile/review", "", hostile},
		{"review-audit", "/batches/intents/review?queue=audit", "", "with 95% confidence"},
		{"review-undrawn", "/batches/routing/review?queue=audit", "", "Draw the sample"},
		{"item-quotes", "/batches/orders/items/1", "", "a pot of glue"},
		{"score-intents", "/batches/intents/score?gold=intent", "", "confused most"},
		{"choose", "/new", "", "here already"},
		{"job", "/new?from=routing", "", "System prompt: "},
		{"job-hostile", "/new?from=hostile", "", "onerror"},
		{"job-refused", "/new?dataset=" + version + "&model=small&prompt={txet}", submit, "That did not work"},
		{"jobfile", "/new?mode=file&dataset=" + version, "", "Job file"},
		{"preflight", "/new?from=routing", `model.value = "large"; budget.value = 5;` + submit, "Forecast"},
		{"completed", "/batches/routing", "", "Throughput"},
		{"running", "/batches/live", `cancel.open = true`, "Forecast for the whole batch"},
		{"ready", "/batches/later", "", "Ready to start"},
		{"pilot", "/batches/pilot-medium", "", "The pilot has ended"},
		{"pilot-paused", "/batches/half-pilot", "", "pilot: 4 of 10 rows"},
		{"skipped", "/batches/gaps", "", "2 skipped"},
		{"item-skipped", "/batches/gaps/items/2", "", "nothing was sent"},
		{"paused-budget", "/batches/short", "", "Raise the budget"},
		{"paused-key", "/batches/locked", "", "the key has been revoked"},
		{"overview-hostile", "/batches/hostile", `download.open = true`, hostile},
		{"items", "/batches/routing/items?after=" + fmt.Sprint(rows-12), "", "Retry the selected"},
		{"items-none", "/batches/routing/items?state=failed&search=" + url.QueryEscape(hostile), "", "No items match"},
		{"item-failed", "/batches/hostile/items/2", "", hostile},
		{"item-agent", "/batches/agent/items/1", "", "+This is a final " + hostile},
		{"stale", "/batches/routing/items?state=failed", `const form = retry.querySelector("form"); form.elements.revision.value = 1; form.submit()`, "Nothing was done"},
		{"score-empty", "/batches/routing/score", "", "How good"},
		{"score", "/batches/pilot-small/score?field=label&gold=category", "", "Confusion matrix"},
		{"score-hostile", "/batches/hostile/score?gold=category", "", hostile},
		{"report", "/batches/routing/report", "", "Usage by model"},
		{"definition", "/batches/routing/definition", "", "History"},
		{"compare", "/compare?batch=pilot-small&batch=pilot-medium&batch=pilot-large&gold=category", "", "Cost against accuracy"},
		{"workers", "/workers", "", "does the work itself"},
		{"not-found", "/batches/routng", "", "did you mean"},
	}
}

// classify runs a batch that chooses among 77 labels.
func (s *site) classify(id, version string, more ...any) {
	schema, _ := schemaOf([]outputField{{"label", "choice", strings.Join(intents(), "\n")}})
	s.create(id, version, "banker", append([]any{"prompt_template", "Classify {text}", "output_schema", schema}, more...)...)
	s.run(id, "")
}

func (s *site) quoteOrders() {
	s.create("orders", s.upload("orders.csv", "text\n\"Dear Sir, please send 40 nails and, if you have it, a pot of glue. Thank you.\"\n"), "quoter", "output_schema", "items: [{name, source: quote}]")
	s.run("orders", "")
}

func chooseFile(content string, skipInvalid bool) string {
	return fmt.Sprintf(`const chosen = new DataTransfer(); chosen.items.add(new File([%q], "orders.csv")); file.files = chosen.files; upload.elements.skip_invalid.checked = %t;`, content, skipInvalid)
}

// auditor holds pages to axe-core, in both themes, and to the width of a small phone.
type auditor struct {
	*tab
	axe string
	// pictures is the folder for screenshots, or "" for none.
	pictures string
}

func newAuditor(t *testing.T) *auditor {
	t.Helper()
	axe, err := os.ReadFile(testenv.Named(t, "TRANCHE_TEST_AXE", "axe-core's axe.min.js"))
	if err != nil {
		t.Fatal(err)
	}
	return &auditor{newTab(t), string(axe), os.Getenv("TRANCHE_TEST_SCREENSHOTS")}
}

// sideways lists what sticks out of the window, or scrolls, outside a data table.
const sideways = `[...document.querySelectorAll("html, body *")].filter((e) => e.checkVisibility() && !e.closest(".table *, .sr-only, input, select") &&
	(e.getBoundingClientRect().right > innerWidth + 0.5 || e.getBoundingClientRect().left < -0.5 ||
	!e.matches(".table") && e.scrollWidth > e.clientWidth + 1 && (e.matches("html") || getComputedStyle(e).overflowX !== "visible"))).map((e) => e.outerHTML.slice(0, 120)).join("\n")`

func (a *auditor) audit(s *site, page shown) {
	a.Run(page.name, func(t *testing.T) { (&auditor{&tab{t, a.ctx}, a.axe, a.pictures}).inspect(s, page) })
}

func (a *auditor) inspect(s *site, page shown) {
	a.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(s.URL+page.path))
	a.leave("(() => {" + page.script + "})()")
	a.sees(page.text)
	a.picture(page.name)
	a.eval(`document.querySelectorAll("details:not(.menu)").forEach((details) => (details.open = true))`)
	a.check(chromedp.Run(a.ctx, chromedp.Evaluate[bool](a.axe+";true")))
	for theme, options := range map[string]string{"light": `rules: {"target-size": {enabled: true}}`, "dark": `runOnly: ["color-contrast", "link-in-text-block"]`} {
		a.theme(theme)
		want(a, page.name+" in "+theme+": violations", a.eval(`axe.run({resultTypes: ["violations"], `+options+`}).then((result) =>
			result.violations.map((v) => v.id + ": " + v.nodes[0].html.slice(0, 200) + "\n" + v.nodes[0].failureSummary).join("\n"))`), "")
	}
	a.do(chromedp.EmulateViewport(320, 640))
	want(a, page.name+": too wide", a.eval(sideways), "")
	a.save(page.name + "-narrow")
	want(a, page.name+": text taken for HTML", a.eval(`document.querySelector("#planted, main script") !== null || document.title === "planted"`), "false")
	want(a, page.name+": loaded from elsewhere", a.eval(`performance.getEntriesByType("resource").filter((r) => !r.name.startsWith(location.origin)).map((r) => r.name)`), "")
}

func (a *auditor) theme(name string) {
	a.check(chromedp.Call(a.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}}))
}

func (a *auditor) picture(name string) {
	if a.pictures == "" {
		return
	}
	for _, theme := range []string{"light", "dark"} {
		a.theme(theme)
		a.save(name + "-" + theme)
	}
}

func (a *auditor) save(name string) {
	if a.pictures != "" {
		image, err := chromedp.Run(a.ctx, chromedp.FullScreenshot(100))
		a.check(nil, err)
		a.check(nil, os.WriteFile(filepath.Join(a.pictures, name+".png"), image, 0o600))
	}
}

// wantFaultsFound spoils a page, to show that the checks can fail.
func (a *auditor) wantFaultsFound(s *site) {
	a.do(chromedp.EmulateViewport(320, 640), chromedp.Navigate(s.URL+"/signin"))
	a.eval(`(token.labels[0].remove(), document.querySelector("h1").style.cssText = "color: var(--rule); width: 400px")`)
	a.check(chromedp.Run(a.ctx, chromedp.Evaluate[bool](a.axe+";true")))
	want(a, "violations", a.eval(`axe.run().then((result) => result.violations.map((v) => v.id))`), "color-contrast,label")
	wantText(a, a.eval(sideways), "<h1")
}

func TestEveryPageIsAccessibleAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	a := newAuditor(t)
	s, rows := newSite(t, "", Options{Allow: Allowances{Paths: true}}), 25
	if a.pictures != "" {
		s.delay, rows = 120*time.Millisecond, 1500
	}
	a.audit(s, shown{"signin", "/signin?token=wrong", "", "not this server's token"})
	a.wantFaultsFound(s)
	a.signIn(s)
	a.audit(s, shown{"welcome", "/", "", "Run a prompt over every row"})
	a.audit(s, shown{"compare-empty", "/compare", "", "nothing to compare"})
	for _, page := range fill(s, rows) {
		a.audit(s, page)
	}
}

func TestTheWorkersOfAClusterAreListed(t *testing.T) {
	t.Parallel()
	a := newAuditor(t)
	s := newSite(t, testenv.Postgres(t).NewDatabase(t), Options{})
	s.create("live", s.upload("tickets.csv", tickets(20)), "held")
	s.api("POST", "/batches/live/start", "")
	s.permits <- struct{}{}
	s.await("live", func(b reply) bool { return b.get("counts.succeeded").Int() == 1 })
	worker := s.api("GET", "/workers", "")
	want(t, "the worker's process and batch", worker.get("[0.pid,0.batches.0.batch_id]").Raw, fmt.Sprintf(`[%d,"live"]`, os.Getpid()))
	a.signIn(s)
	a.audit(s, shown{"workers-cluster", "/workers", "", worker.get("0.worker_id").Str})
	wantText(t, s.send("GET", "/batches/live", "").body, "1 of 20 in ", "First answers")
}
