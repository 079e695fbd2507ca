//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
)

var lineItem = regexp.MustCompile(`(\w+) for (\d+) euros`)

// listItems quotes each item of the text. A row about ghosts gets a quote that is made up.
func listItems(r *request) reply {
	if !strings.Contains(r.Raw, `"source"`) {
		return echo(r)
	}
	items := []fields{}
	for _, found := range lineItem.FindAllStringSubmatch(r.Prompt, -1) {
		amount, _ := strconv.Atoi(found[2])
		items = append(items, fields{"name": found[1], "amount": amount, "source": strings.Replace(found[0], "ghosts", "spirits", 1)})
	}
	return object(fields{"items": items})
}

func extracting(more ...string) []string {
	return append([]string{"run", "invoices", "-p", "List %{text}", "--schema", "items: [{name, amount: number, source: quote}]", "--explode", "items"}, more...)
}

func TestDocumentsBecomeAFlatTableAndThenASummary(t *testing.T) {
	u := begin(t)
	u.provider.answer(listItems)
	u.write("invoices/a.pdf", string(fake.PDF("Invoice\nnails for 4 euros", "glue for 9 euros")))
	u.write("invoices/b.html", "<p>Nothing was bought.</p>")
	u.write("invoices/c.txt", "ghosts for 1 euros")
	u.write("invoices/d.pdf", "%PDF-1.4 and no more")
	u.write("invoices/notes.md", "Not an invoice")
	u.run(1, extracting("--include", "*.{pdf,html,txt}", "--batch-id", "b", "-o", "items.csv",
		"--columns", "path,output_name,output_amount,output_source_*,item_error_code")...).says("ungrounded", "damaged")
	equal(u, "the table", u.csv("items.csv"), [][]string{
		{"path", "output_name", "output_amount", "output_source_start", "output_source_end", "output_source_page", "item_error_code"},
		{"a.pdf", "nails", "4", "8", "25", "1", ""}, {"a.pdf", "glue", "9", "27", "43", "2", ""},
		{"b.html", "", "", "", "", "", ""}, {"c.txt", "", "", "", "", "", "ungrounded"}, {"d.pdf", "", "", "", "", "", "invalid_row"},
	})
	u.sent(2 + 3)
	equal(u, "whether the model is shown its wrong quote", strings.Contains(u.provider.last().Get("messages.@reverse.0.content").Str, "spirits for 1 euros"), true)

	u.run(0, "run", "batch:b", "--group-by", "item_state", "-p", "Sum up %{count}: {rows}", "-o", "sums.jsonl").says("2 ")
	u.lines(u.read("sums.jsonl")).has(fields{"#.input.item_state": []string{"succeeded", "failed"}, "0.input.count": 2, "0.input.rows.#.path": []string{"a.pdf", "b.html"}})
}

func TestPiecesArePaidForOnceAndWhatOverlapsAppearsOnce(t *testing.T) {
	u := begin(t)
	u.provider.answer(listItems)
	text := u.longInvoice(120)
	line := extracting("--split", "100", "--split-overlap", "25", "-o", "items.csv", "--columns", "output_source,output_source_start,output_source_end")
	first := u.json(0, line...)
	pieces := int(first.Get("counts.total").Int())
	lines := u.csv("items.csv")[1:]
	equal(u, "lines", len(lines), 120)
	for _, line := range lines {
		start, _ := strconv.Atoi(line[1])
		end, _ := strconv.Atoi(line[2])
		equal(u, "the text at its place", text[start:end], line[0])
	}
	u.write("invoices/long.txt", strings.Replace(text, "item60 ", "a_much_longer_name ", 1))
	u.run(0, line...)
	atMost(u, fmt.Sprint("calls after an edit to one of ", pieces, " pieces"), len(u.provider.requests())-pieces, 4)

	u.run(0, "run", "batch:"+first.Get("batch_id").Str, "--group-by", "path", "-p", "Add up {rows}")
	equal(u, "elements in a second pass", strings.Count(u.provider.last().Prompt, `"amount"`), 120)
}

func (u *user) longInvoice(items int) string {
	var text strings.Builder
	for n := range items {
		fmt.Fprintf(&text, "We bought item%d for %d euros on that day.\n\n", n, 7*n)
	}
	u.write("invoices/long.txt", text.String())
	return text.String()
}

func TestACorrectionInAnOverlapHoldsWhicheverPieceHasIt(t *testing.T) {
	u := begin(t)
	u.provider.answer(listItems)
	u.longInvoice(40)
	u.run(0, extracting("--split", "100", "--split-overlap", "25", "--batch-id", "b")...)
	items := u.items()
	list := func(row int) (elements []string) {
		for _, element := range items.Get(fmt.Sprint(row-1, ".output.items")).Array() {
			elements = append(elements, element.Raw)
		}
		return elements
	}
	first, second := list(1), list(2)
	shared := slices.Index(first, second[0])
	if shared < 0 || shared == len(first)-1 {
		t.Fatalf("the pieces share fewer than two elements: %s and %s", first, second)
	}
	removed := gjson.Get(first[len(first)-1], "source").Raw
	second[0] = regexp.MustCompile(`"amount":\s*\d+`).ReplaceAllString(second[0], `"amount":7777`)
	for row, corrected := range [][]string{first[:len(first)-1], second} {
		u.run(0, "correct", "b", "--row", strconv.Itoa(row+1), "--set", "items=["+strings.Join(corrected, ",")+"]")
	}
	u.run(0, "run", "batch:b", "--group-by", "path", "-p", "Add up {rows}")
	exploded := u.run(0, "export", "b", "-", "--explode", "items", "--columns", "output_amount,output_source").stdout.String()
	for _, text := range []string{u.provider.last().Prompt, exploded} {
		equal(u, "elements, corrected ones and removed ones", [3]int{strings.Count(text, `amount":`), strings.Count(text, "7777"), strings.Count(text, removed)}, [3]int{39, 1, 0})
	}
}

func TestNestedListsOverlapOnlyOnceInASecondPass(t *testing.T) {
	u := begin(t)
	u.provider.answer(listItems)
	u.longInvoice(40)
	u.write("job.yaml", `{batch_id: b, dataset: {source: invoices, split: 100, split_overlap: 25},
  steps: [{name: list, prompt_template: 'List %{text}', output_schema: 'items: [{name, amount: number, source: quote}]', save_as: found}]}`)
	u.run(0, "run", "-f", "job.yaml")
	u.run(0, "run", "batch:b", "--group-by", "path", "-p", "Add up {rows}")
	equal(u, "elements", strings.Count(u.provider.last().Prompt, `"amount"`), 40)
}

func TestAScanIsAttachedAndNeverSentAsEmptyText(t *testing.T) {
	u := begin(t)
	u.write("docs/scan.pdf", string(fake.PDF(fake.ScannedPage)))
	u.run(0, "run", "docs", "-p", "Read {text}")
	u.provider.last().has(fields{`messages.#(role=="user").content.#(type=="file")#|#`: 1})
}

func TestAnUnfinishedBatchIsNoData(t *testing.T) {
	u := begin(t)
	u.create(3, "")
	u.run(2, "run", "batch:b", "-p", "{text}").says("tranche ")
	u.sent(0)
}
