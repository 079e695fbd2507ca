package web

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/dom"
	cdpage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestFromUploadToDownloadByKeyboard(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newSite(t, "", Options{})
	file := filepath.Join(s.folder, "tickets.csv")
	b.check(nil, os.WriteFile(file, []byte(tickets(40)), 0o600))

	b.do(chromedp.Navigate(s.URL + "/batches"))
	b.until(`document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent(testToken + kb.Enter))
	b.sees("Run a prompt over every row")

	// The system's file dialog is the one part that the test must answer itself.
	b.check(chromedp.Call(b.ctx, cdpage.SetInterceptFileChooserDialog, cdpage.SetInterceptFileChooserDialogParams{Enabled: true}))
	b.tabTo("Drop a spreadsheet")
	chooser, err := chromedp.Run(b.ctx, chromedp.WaitEvent(cdpage.FileChooserOpened, nil, chromedp.KeyEvent(" ")))
	b.check(nil, err)
	b.check(chromedp.Call(b.ctx, dom.SetFileInputFiles, dom.SetFileInputFilesParams{Files: []string{file}, BackendNodeID: chooser.BackendNodeID}))
	b.follow("Upload", "40 rows")

	b.follow("Write a prompt", "What to ask of each row")
	b.press("Prompt", "Label ")
	b.press("Insert text", kb.Enter)
	b.sees(`Label "The app crashes whenever I open the settings screen. Order 52001"`)
	b.press("Field name", "label")
	b.press("Kind", "O")
	b.press("Choices", "billing, bug, account, shipping")
	b.press("Add a field", kb.Enter)
	b.do(chromedp.KeyEvent("urgent" + kb.Tab + "Y"))
	b.press("Model", "held")
	b.press("Budget in US dollars", "5")
	b.follow("See the price", "the forecast fits")
	b.follow("Start all 40 rows", "0 of 40 rows finished")

	b.tabTo("Pause")
	b.eval(`(window.said = [], new MutationObserver(() => said.push(announcement.textContent)).observe(announcement, {characterData: true, childList: true, subtree: true}))`)
	for _, done := range []string{"2 of 40", "4 of 40"} {
		s.permits <- struct{}{}
		s.permits <- struct{}{}
		b.sees(done)
	}
	want(t, "the focus after live updates", b.eval("document.activeElement.textContent"), "Pause")
	want(t, "announcements within a quarter", b.eval("said.length"), "0")
	for range 100 {
		s.permits <- struct{}{}
	}
	b.sees("40 of 40 rows finished")
	b.until(`said.at(-1) === "The batch is completed: 39 succeeded and 1 failed"`)

	b.follow("invalid_json", "(garbled)")
	b.follow("Row 25", "I think it is about billing")
	b.follow("Retry this item and resume", "completed")
	want(t, "the commands", s.api("GET", "/batches/"+s.api("GET", "/batches", "").get("0.batch_id").Str, "").get("history.#(action==retry).items").Int(), 1)

	b.check(chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: filepath.Join(s.folder, "downloads")}))
	b.press("Download", kb.Enter)
	b.press("CSV", kb.Enter)
	rows := downloaded(t, filepath.Join(s.folder, "downloads", "*.csv"))
	want(t, "rows with the header", len(rows), 41)
	want(t, "the header", strings.Join(rows[0][:6], " "), "id text category output_label output_urgent item_state")
	for _, row := range rows[1:] {
		want(t, "the label of "+row[0], row[3], map[bool]string{false: row[2]}[row[0] == "T-1025"])
	}
}

func downloaded(t *testing.T, pattern string) [][]string {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		found, _ := filepath.Glob(pattern)
		if found == nil {
			continue
		}
		content, _ := os.ReadFile(found[0])
		if rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(string(content), "\ufeff"))).ReadAll(); err == nil && rows != nil {
			return rows
		}
	}
	t.Fatal("nothing was downloaded")
	return nil
}
