package web

import (
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestTheGridFiltersSortsCorrectsAndDownloads(t *testing.T) {
	b, s := visit(t, Options{})
	s.classify("b", s.upload("q.csv", questions(4*77)), "votes", 3)
	b.open(s, "/batches/b/items")
	want(t, "the columns", b.texts("#grid th"), "Row|text|label|Correct")
	b.press("Order", "L")
	b.follow("Filter", "308 rows")
	wantText(t, b.texts("#grid tbody tr:first-child"), "66.7% sure")

	b.open(s, "/batches/b")
	b.follow("balance_blocked", "8 rows")
	want(t, "the filter", b.eval(`document.getElementById("filter-0").selectedOptions[0].text`), "balance_blocked (8)")
	b.follow("Edit row 60", "Save")
	b.until(`document.activeElement.name === "value.label"`)
	b.do(chromedp.KeyEvent("exchange_b"))
	b.follow("Save", "7 rows")
	b.follow("Undo", "8 rows")
	b.follow("Edit row 60", "Save")
	b.paste("[name='value.label']", "exchange_blocked")
	b.follow("Save", "7 rows")

	b.check(chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: filepath.Join(s.folder, "downloads")}))
	b.press("Download these", kb.Enter)
	b.press("CSV", kb.Enter)
	want(t, "the lines that were shown, with the header", len(downloaded(t, filepath.Join(s.folder, "downloads", "*.csv"))), 8)

	b.do(chromedp.EmulateViewport(320, 640))
	b.open(s, "/batches/b/items?where=corrected")
	b.sees("corrected from balance_blocked")
	want(t, "the answer is in view on a phone", b.eval(`((box) => box.left >= 0 && box.right <= innerWidth)(document.querySelector("td.output").getBoundingClientRect())`), "true")
}

func TestItemsAreLiveAndKeepTicksAcrossPages(t *testing.T) {
	b, s := visit(t, Options{})
	s.create("b", s.upload("t.csv", tickets(100)), "held", "max_retries", 0)
	s.api("POST", "/batches/b/start", "")
	b.open(s, "/batches/b/items?state=failed")
	b.sees("No items match")
	for range 100 {
		s.permits <- struct{}{}
	}
	b.sees("Retry 4 items")
	want(t, "the rows", b.texts("#grid td.number .target"), "Row\n25|Row\n50|Row\n75|Row\n100")
	b.follow("Row 25", "Failed with")
	b.follow("Next failure", "Row 50")

	b.open(s, "/batches/b/items")
	b.eval(`document.querySelector("#row-25 input").click()`)
	b.click("Next", "1 selected")
	b.eval(`document.querySelector("#row-100 input").click()`)
	b.click("Retry the selected and resume", "2 running")
	want(t, "the rows that run again", s.api("GET", "/batches/b/items?state=running", "").get("#.row").Raw, "[25,100]")
	b.open(s, "/batches/b/items")
	want(t, "the ticks afterwards", b.eval(`sessionStorage.length`), "0")
}

func TestTheScoreShowsWhatGoesWrongAmongManyLabels(t *testing.T) {
	b, s := visit(t, Options{})
	s.classify("b", s.upload("q.csv", questions(17*77)))
	b.open(s, "/batches/b/score?gold=intent")
	want(t, "wrong rows", b.eval(`document.querySelectorAll("#wrong tbody tr").length`), "357")
	want(t, "their columns", b.texts("#wrong th"), "Row|text|Right answer|The model said")
	want(t, "the worst label", b.texts(`[aria-label="Table of labels"] tbody tr:first-child a`), "deposit_blocked")
	want(t, "the matrix's first confusion", b.texts(".matrix tbody tr:first-child :is(th, a)"), "deposit_blocked|17")
	want(t, "the matrix is whole", b.eval(`((e) => e.scrollWidth <= e.clientWidth)(document.querySelector(".matrix").parentElement)`), "true")
	b.follow("17", "17 rows whose right answer is deposit_blocked, where the model said exchange_blocked")
	want(t, "the grid's columns", b.texts("#grid th"), "Row|text|intent|label|Correct")
}

func TestAnItemShowsWhatHappenedInItsOrder(t *testing.T) {
	b, s := visit(t, Options{Allow: Allowances{Commands: true}})
	s.create("b", s.upload("t.csv", tickets(1)), "twohanded", "prompt_template", nil, "output_schema", nil, "steps", []any{
		pairs("name", "write", "system_prompt", "Be brief.", "prompt_template", "Save {text}", "allowed_tools", []string{"save_output"}), pairs("name", "count", "run", "echo $((6 * 7)) files"),
	})
	s.run("b", "")
	b.open(s, "/batches/b/items/1")
	want(t, "the steps", b.texts("[id^=attempt] h2"), "Step 1: write|Step 2: count")
	want(t, "the turns", b.texts("#attempt-0 > .turns h3"), "Instructions|Sent|Call of save_output|Its result|Call of save_output|Its result|Reply")
	wantText(t, b.texts("#attempt-0 > .turns li:nth-child(6)"), "second.txt")
	want(t, "the command", b.texts("#attempt-1 > .turns pre"), "echo $((6 * 7)) files|42 files")

	s.quoteOrders()
	b.open(s, "/batches/orders/items/1")
	want(t, "the quotes", b.texts("mark"), "40 nails|a pot of glue")
}

func TestAFormLeavesAloneWhatSomeoneHasCorrectedSince(t *testing.T) {
	b, s := visit(t, Options{})
	s.classify("b", s.upload("q.csv", questions(2)))
	b.open(s, "/batches/b/items?edit=1")
	s.api("POST", "/batches/b/corrections", `{"edits": [{"row": 1, "values": {"label": "exchange_blocked"}}]}`)
	b.follow("Save", "Row 1 has that answer already")
	want(t, "the label", s.walk("/api/v1/batches/b/items", "output.label")[0], "exchange_blocked")
}
