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

// overlapping is batch b, of two files with the same text. Rows 1 to 3 and 4 to 6 are their pieces, and the first two share item6 and item7.
func overlapping(t *testing.T, schema string, answer func(*request) reply, more ...string) *user {
	u := begin(t)
	u.provider.answer(answer)
	u.write("invoices/same.txt", u.longInvoice(20))
	u.run(0, append([]string{"run", "invoices", "-p", "List %{text}", "--schema", schema, "--split", "100", "--split-overlap", "25", "--batch-id", "b"}, more...)...)
	equal(u, "the pieces", u.items().Get("#.input.piece").Raw, "[1,2,3,1,2,3]")
	return u
}

const itemsSchema = "items: [{name, amount: number, source: quote}]"

// amend makes corrections such as "2 old>new", which replaces the first match of a pattern in row 2's list. Others are flags.
func (u *user) amend(list string, corrections ...string) {
	for _, correction := range corrections {
		if strings.HasPrefix(correction, "--") {
			u.run(0, append([]string{"correct", "b"}, strings.Fields(correction)...)...)
			continue
		}
		row, change, _ := strings.Cut(correction, " ")
		pattern, with, _ := strings.Cut(change, ">")
		value := u.items().Get("#(row==" + row + ").output." + list).Raw
		at := regexp.MustCompile(pattern).FindStringIndex(value)
		if at == nil {
			u.Fatalf("row %s has no %s in %s", row, pattern, value)
		}
		u.run(0, "correct", "b", "--row", row, "--set", list+"="+value[:at[0]]+with+value[at[1]:])
	}
}

// exploded gives the row and the amount of each line, as in "1:42".
func (u *user) exploded(more ...string) (lines []string) {
	for _, line := range u.lines(u.run(0, append([]string{"export", "b", "-", "--explode", "items"}, more...)...).stdout.String()).Array() {
		lines = append(lines, line.Get("row").Raw+":"+line.Get("output.amount").Raw)
	}
	return lines
}

// amounts gives what exploded should for a range of items in a row.
func amounts(row, first, last int) (lines []string) {
	for n := first; n <= last; n++ {
		lines = append(lines, fmt.Sprint(row, ":", 7*n))
	}
	return lines
}

func TestTheNewestCorrectionOfAnElementInAnOverlapWins(t *testing.T) {
	t.Parallel()
	const remove, requote = ` \{[^{]*item6[^}]*\},>`, " item6 for 42 euros>bought item6"
	for name, c := range map[string]struct {
		corrections []string
		want        string
	}{
		"set twice":               {[]string{"1 :42>:111", "2 :42>:222"}, "2:222"},
		"set twice, backwards":    {[]string{"2 :42>:222", "1 :42>:111"}, "1:111"},
		"removed, then set":       {[]string{"1" + remove, "2 :42>:222"}, "2:222"},
		"set, then removed":       {[]string{"1 :42>:111", "2" + remove}, ""},
		"set, then requoted":      {[]string{"1 :42>:111", "2" + requote}, "2:42"},
		"requoted, then set":      {[]string{"2" + requote, "1 :42>:111"}, "1:111"},
		"requoted twice":          {[]string{"1" + requote, "2 item6 for 42 euros>42 euros"}, "2:42"},
		"quoted elsewhere":        {[]string{"2 item6 for 42 euros>We bought item7", "1 :42>:111"}, "1:111"},
		"another set later":       {[]string{"1 :42>:111", "2 :42>:222", `1 "item0">"nails"`}, "2:222"},
		"another set later, too":  {[]string{"2 :42>:222", "1 :42>:111", `2 "item9">"nails"`}, "1:111"},
		"set again":               {[]string{"2 :42>:222", "1 :42>:111", "2 :222>:333", "2 :333>:222"}, "2:222"},
		"set again, and undone":   {[]string{"2 :42>:222", "1 :42>:111", "2 :222>:333", "--undo"}, "1:111"},
		"the newer one was reset": {[]string{"1 :42>:111", "2 :42>:222", "--row 2 --reset"}, "1:111"},
	} {
		t.Run(name, func(t *testing.T) {
			u := overlapping(t, itemsSchema, listItems)
			others := slices.DeleteFunc(u.exploded(), func(line string) bool { return line == "1:42" })
			u.amend("items", c.corrections...)
			equal(u, "the lines", slices.Sorted(slices.Values(u.exploded())), slices.Sorted(slices.Values(append(others, strings.Fields(c.want)...))))
		})
	}
}

func TestAFilterLosesNoElementOfAnOverlapAndHidesNoCorrection(t *testing.T) {
	u := overlapping(t, itemsSchema, listItems)
	equal(u, "pieces of two documents", u.exploded("--where", "row == 1 or row == 5"), append(amounts(1, 0, 7), amounts(5, 6, 13)...))
	u.amend("items", "2 :42>:222")
	equal(u, "the piece without the correction", u.exploded("--where", "row == 1"), append(amounts(1, 0, 5), "1:222", "1:49"))
	equal(u, "the piece with it", u.exploded("--where", "row == 2"), append([]string{"2:222"}, amounts(2, 7, 13)...))
	u.amend("items", `1 ,\{[^{]*item7[^}]*\}>`)
	equal(u, "after a removal in the other piece", u.exploded("--where", "row == 2"), append([]string{"2:222"}, amounts(2, 8, 13)...))
}

func TestASortedExportHasEachElementOfAnOverlapOnce(t *testing.T) {
	u := overlapping(t, "kind: a|b, "+itemsSchema, func(r *request) reply {
		// The later a piece, the less sure it is.
		first, _ := strconv.Atoi(lineItem.FindStringSubmatch(r.Prompt)[2])
		return scored(`{"kind":"`, "a", 0.9-float64(first)/200, `",`+listItems(r).Text[1:])
	}, "--confidence")
	same := func(more ...string) {
		sorted := u.exploded(append(more, "--order", "confidence")...)
		equal(u, "whether the order is another", slices.Equal(sorted, u.exploded(more...)), false)
		equal(u, fmt.Sprint("the lines with ", more), slices.Sorted(slices.Values(sorted)), slices.Sorted(slices.Values(u.exploded(more...))))
	}
	for _, corrections := range [][]string{nil, {"2 :42>:222", "4 :49>:111"}} {
		u.amend("items", corrections...)
		same()
		same("--where", "row in [1, 3, 5]")
		same("--where", "row != 1")
	}
}

func TestAQuoteOfAColumnThatAllPiecesHaveFollowsItsCorrection(t *testing.T) {
	u := begin(t)
	u.provider.answer(listItems)
	u.write("rows.jsonl", object(fields{"title": "nails for 4 euros", "text": strings.Repeat("Nothing more was bought on that day. ", 120)}).Text+"\n{broken\n")
	u.run(1, "run", "rows.jsonl", "--skip-invalid", "-p", "List %{title} {text}", "--schema", itemsSchema, "--split", "100", "--batch-id", "b")
	u.amend("items", "9 :4>:5")
	equal(u, "a piece far from the correction", u.exploded("--where", "row == 1"), []string{"1:5"})
	equal(u, "lines of a row that is no piece", len(u.exploded("--where", `state == "failed"`)), 1)
}

// listOrders puts item6 and item7 in one order, and each other item in its own.
func listOrders(r *request) reply {
	if !strings.Contains(r.Raw, `"source"`) {
		return echo(r)
	}
	var orders []fields
	for _, found := range lineItem.FindAllStringSubmatch(r.Prompt, -1) {
		amount, _ := strconv.Atoi(found[2])
		if found[1] != "item7" {
			orders = append(orders, fields{"customer": "of " + found[1], "lines": []fields{}})
		}
		last := orders[len(orders)-1]
		last["lines"] = append(last["lines"].([]fields), fields{"amount": amount, "source": found[0]})
	}
	return object(fields{"orders": orders})
}

func TestAnElementInAnOverlapKeepsTheElementsInsideIt(t *testing.T) {
	t.Parallel()
	const rename = "2 of item6>Bob"
	for name, c := range map[string]struct {
		corrections []string
		want        string
	}{
		"renamed":                    {[]string{rename}, `["Bob",[42,49]]`},
		"a line set, then renamed":   {[]string{"1 :42>:111", rename}, `["Bob",[111,49]]`},
		"a line set in each piece":   {[]string{"2 :49>:222", "1 :42>:111"}, `["of item6",[111,222]]`},
		"a line removed":             {[]string{`2 ,\{"amount":49[^}]*\}>`}, `["of item6",[42]]`},
		"a line removed and renamed": {[]string{`1 ,\{"amount":49[^}]*\}>`, rename}, `["Bob",[42]]`},
		"a line added, then renamed": {[]string{`1 49 euros"\}>49 euros"},{"amount":5,"source":"bought item7"}`, rename}, `["Bob",[42,49,5]]`},
		"removed, then renamed":      {[]string{`1 ,\{"customer":"of item6[^\]]*\]\}>`, rename}, `["Bob",[42,49]]`},
	} {
		t.Run(name, func(t *testing.T) {
			u := overlapping(t, "orders: [{customer, lines: [{amount: number, source: quote}]}]", listOrders)
			u.amend("orders", c.corrections...)
			u.run(0, "run", "batch:b", "--where", `path == "long.txt"`, "-p", "Add up {output_orders}", "-o", "sums.jsonl")
			second := u.lines(u.read("sums.jsonl")).Get("#.input.output_orders|@flatten")
			exploded := u.lines(u.run(0, "export", "b", "-", "--explode", "orders", "--where", "row < 4").stdout.String()).Get("#.output")
			for _, orders := range []gjson.Result{second, exploded} {
				equal(u, "orders", orders.Get("#").Int(), 19)
				equal(u, "the shared order", orders.Get("6.[customer,lines.#.amount]").Raw, c.want)
			}
		})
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
