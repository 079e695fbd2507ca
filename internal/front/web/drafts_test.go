package web

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestNothingTypedIsLost(t *testing.T) {
	b, s := visit(t, Options{})
	b.open(s, "/new?dataset="+s.upload("t.csv", tickets(10)))
	address := b.eval("location.pathname")
	typed := func(when, prompt string) {
		t.Helper()
		b.until(fmt.Sprintf(`document.getElementById("prompt")?.value === %q`, prompt))
		want(t, "the address "+when, b.eval("location.pathname"), address)
	}
	b.press("Prompt", "Label {txet}")
	b.press("Model", "small")
	b.reload("What to ask")
	typed("after a reload", "Label {txet}")

	b.follow("See the price", "That did not work")
	b.reload("That did not work")
	typed("after an error", "Label {txet}")

	b.paste("#prompt", "Label {text}")
	b.follow("See the price", "Forecast")
	b.scriptLeads("history.back()", "What to ask")
	typed("after Back", "Label {text}")

	b.follow("Edit as a job file", "from a job file")
	b.paste("#source", strings.Replace(b.eval("source.value"), "Label", "Sort", 1))
	b.follow("Edit in the form", "What to ask")
	typed("after the job file", "Sort {text}")

	s.stop()
	b.paste("#prompt", "Sort {text} with care")
	b.sees("This browser keeps what you type")
	s.start("another-token")
	b.follow("See the price", "Sign in")
	b.until(`document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent("another-token" + kb.Enter))
	typed("after a restart", "Sort {text} with care")
	b.open(s, "/batches")
	b.follow("Sort {text} with care", "What to ask")
}

func TestAJobThatTheFormCannotHoldStaysAFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	const source = "steps: [{name: a, prompt_template: x}]"
	wantText(t, s.submit("/drafts/"+strings.Repeat("0", 30), url.Values{"mode": {"file"}, "source": {source}, "do": {"form"}}).body, "it stays a file", source)
}

func TestChoicesAreReadAsTheyArePasted(t *testing.T) {
	b, s := visit(t, Options{})
	version := s.upload("q.csv", questions(200))
	array, _ := json.MarshalIndent(intents(), "", " ")
	for _, pasted := range []string{string(array), strings.Join(intents(), "\r\n") + "\r\n", ""} {
		b.open(s, "/new?model=banker&prompt={text}&field_name=label&field_type=choice&dataset="+version)
		if b.paste("[name=field_choices]", pasted); pasted == "" {
			b.eval(fmt.Sprintf(`((e, chosen) => (chosen.items.add(new File([%q], "l.csv")), e.files = chosen.files, e.dispatchEvent(new Event("change", {bubbles: true}))))
				(document.querySelector("[data-choices]"), new DataTransfer())`, "label,description\n"+strings.Join(intents(), ",One of them\n")))
			b.until(`document.querySelector("[name=field_choices]").value`)
		}
		b.click("See the price", "77 choices")
		want(t, "the choices", b.eval(`[...document.querySelectorAll(".chips li")].map((e) => e.textContent).join()`), strings.Join(intents(), ","))
	}
	b.follow("Use this: Ask about 25 rows", "25, which saves about")
}

func TestTheFormSplitsTextsAndListsObjects(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	version := s.upload("t.csv", "text\n"+strings.Repeat("Send 40 nails and a pot of glue. ", 12)+"\n")
	started := s.enter(url.Values{
		"dataset": {version}, "model": {"quoter"}, "prompt": {"List {text}"}, "split": {"60"}, "field_name": {"items"}, "field_type": {"objects"}, "field_choices": {"name\r\nsource: quote"},
	}, "start").header.Get("Location")
	done := s.await(strings.TrimPrefix(started, "/batches/"), func(b reply) bool { return b.get("state").Str == "completed" })
	want(t, "pieces", done.get("counts.succeeded").Int(), 2)
	wantText(t, s.send("GET", started+"/items", "").body, "with a line for each of items")
	want(t, "the lines", fmt.Sprint(strings.Fields(s.send("GET", started+"/download?format=csv&explode=items&columns=piece,output_name", "").body)[1:]), "[1,Nails 1,Glue 2,Nails 2,Glue]")
}

func TestAJobThatNoHostCanRunCannotBeStarted(t *testing.T) {
	b, s := visit(t, Options{})
	version := s.upload("t.csv", tickets(10))
	b.open(s, "/new?model=keyless&prompt={text}&dataset="+version)
	want(t, "the models on offer", b.eval(`[...models.options].map((o) => o.value)`), "demo,small")
	b.click("See the price", "ELSEWHERE_API_KEY is not set")
	want(t, "the buttons", b.texts("main footer button"), "Save for later")
	b.follow("“Models”", "export ELSEWHERE_API_KEY=")

	wantText(t, s.enter(url.Values{"dataset": {version}, "model": {"keyless"}, "prompt": {"{text}"}}, "start").body, "That did not work")
	s.create("b", version, "keyless")
	wantText(t, s.submit("/batches/b/start", nil).body, "cannot run the job")
	want(t, "the batches", s.api("GET", "/batches", "").get("#.state").Raw, `["ready"]`)
}

func TestACancelledJobGoesOnByAButton(t *testing.T) {
	b, s := visit(t, Options{})
	form := url.Values{"dataset": {s.upload("t.csv", tickets(10))}, "model": {"small"}, "prompt": {"Label {text}"}}
	s.api("POST", s.enter(form, "create").header.Get("Location")+"/cancel", "")
	b.open(s, s.enter(form, "").header.Get("Location"))
	b.follow("Go on with the cancelled batch", "10 succeeded")
}

func TestACopyRunsTheSamePilotAndIsCompared(t *testing.T) {
	b, s := visit(t, Options{})
	s.create("first", s.upload("t.csv", tickets(400)), "small")
	s.run("first", `{"pilot": 100, "pilot_by": "category"}`)
	b.open(s, "/batches/first")
	b.follow("Copy the job", "What to ask")
	b.paste("#prompt", "Which desk should handle this ticket?\n{text}")
	b.paste("[name=field_name]", "desk")
	b.click("See the price", "Forecast")
	b.follow("Run a pilot", "The pilot has ended")
	b.follow("Compare it with the original", "On the 100 rows that all have finished")
	want(t, "the fields that are picked", b.eval(`[...document.querySelectorAll("select[name=field]")].map((e) => e.value)`), "label,desk")
	wantText(t, b.texts("#changes del")+" "+b.texts("#changes ins"), "team", "desk")

	s.create("second", s.api("GET", "/batches/first", "").get("dataset_version_id").Str, "large")
	s.run("second", "")
	b.open(s, "/compare?batch=first&batch=second&gold=category")
	changed := s.api("GET", "/diff?before=first&after=second", "")
	b.sees(changed.get("changed_rows").Raw + " rows with another answer")
	wantText(t, b.texts("#changed-rows tbody tr:first-child"), changed.get("rows.0.input.text").Str, changed.get("rows.0.before.label").Str, changed.get("rows.0.after.label").Str)
}

func TestARefusedUploadIsKeptAndReadAnotherWay(t *testing.T) {
	b, s := visit(t, Options{})
	table := "id,text\n1,\"\"\"é\"\"\"\n2,\n3, \n" + strings.Repeat("4,too,many\n", 150) + strings.Repeat("5,a\n", 200)
	upload := func(text string) {
		b.open(s, "/datasets")
		b.scriptLeads("(() => {"+chooseFile(table, false)+"upload.requestSubmit()})()", text)
	}
	upload("How to read orders.csv")
	b.reload("line 5")
	want(t, "the preview", b.texts("thead th"), "id|text")
	b.press("The first row is data", " ")
	b.follow("Preview", "column_2")
	b.press("The first row is data", " ")
	b.press("Skip invalid rows", " ")
	b.follow("Use these rows", "150 bad rows")
	b.sees("The first 100 are listed")
	want(t, "the column's figures", b.texts(`[aria-label="Table of columns"] tbody tr:last-child .number`), "2|3 characters")

	upload("How to read")
	b.press("Name", "March")
	b.press("Skip invalid rows", " ")
	b.follow("Use these rows", "March has the same rows as orders.csv")
}

func TestDeletingAsksFirst(t *testing.T) {
	b, s := visit(t, Options{})
	version := s.upload("t.csv", tickets(10))
	batch := s.enter(url.Values{"dataset": {version}, "model": {"small"}, "prompt": {"Label {text}"}}, "create").header.Get("Location")
	b.open(s, batch)
	b.follow("Delete", "gone for good")
	b.follow("Keep it", "Ready to start")
	b.open(s, "/datasets/"+version)
	b.follow("Delete", "Delete them first")
	b.follow("t.csv", "The answers to its 10 rows")
	b.follow("Delete the batch", "The batch was deleted")
	b.open(s, "/datasets/"+version)
	b.follow("Delete", "Your own file is not touched")
	b.follow("Delete the data", "The data was deleted")
	left, _ := s.server.drafts.IDs(t.Context())
	want(t, "what is left", s.api("GET", "/batches", "").body+s.api("GET", "/datasets", "").body+fmt.Sprint(left), "[]\n[]\n[]")
}
