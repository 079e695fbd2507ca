//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const triageSchema = "label: billing|bug, amount: number, code"

func triage(more ...string) []string {
	return append([]string{"run", "rows.csv", "-p", "%{text}", "--schema", triageSchema, "--id-field", "id"}, more...)
}

// beginTriage labels even rows billing and odd ones bug, unless the prompt is strict, which makes every third a bug.
func beginTriage(t *testing.T, rows int) *user {
	u := begin(t)
	u.table(rows)
	u.provider.answer(func(r *request) reply {
		text, strict := strings.CutPrefix(r.Prompt, "Strictly ")
		n, _ := strconv.Atoi(text[1:])
		return object(fields{"label": map[bool]string{true: "billing", false: "bug"}[n%2 == 0 && (!strict || n%3 != 0)], "amount": 1.5, "code": "007"})
	})
	return u
}

// edit changes cells of a table, by the row's id and the column's name.
func (u *user) edit(name string, cells map[[2]string]string) {
	lines := u.csv(name)
	for _, line := range lines[1:] {
		for place, value := range cells {
			if place[0] == line[0] || place[0] == "*" {
				line[slices.Index(lines[0], place[1])] = value
			}
		}
	}
	slices.Reverse(lines[1:])
	u.writeCSV(name, lines)
}

func TestFindingAndCountingAnswers(t *testing.T) {
	u := beginTriage(t, 9)
	u.run(0, triage("--batch-id", "b")...)
	u.json(0, "items", "b", "--where", `output.label == "billing" and input.text != "t2"`).has(fields{"#.row": []int{4, 6, 8}})
	u.json(0, "report", "b").has(fields{"fields.label.counts": fields{"billing": 4, "bug": 5}})
	u.run(0, "export", "b", "some.csv", "--where", "row > 7", "--columns", "output_l*,id")
	equal(u, "the export", u.csv("some.csv"), [][]string{{"output_label", "id"}, {"billing", "r8"}, {"bug", "r9"}})
	u.run(2, "items", "b", "--where", `output.label == "biling"`).says(`did you mean "billing"`)
	u.run(2, "items", "b", "--where", `label == "bug"`).says("output.label")
}

func TestADiffListsWhatANewPromptChanged(t *testing.T) {
	u := beginTriage(t, 12)
	u.run(0, triage("--batch-id", "b")...)
	u.run(0, triage("--batch-id", "c", "-p", "Strictly %{text}")...)
	u.json(0, "diff", "b", "c").has(fields{"rows.#.id": []string{"r6", "r12"}, "rows.0.before.label": "billing", "rows.0.after.label": "bug", "definition.#.field": []string{"prompt_template"}})
	u.run(0, triage("--batch-id", "d", "-m", "strong", "--pilot", "1")...)
	u.json(0, "list").has(fields{"#.prompt": []string{"%{text}", "Strictly %{text}", "%{text}"}})
}

func TestCorrectionsComeFromAnEditedExportAndFollowTheirRows(t *testing.T) {
	u := beginTriage(t, 4)
	first := u.json(0, triage("-o", "out.csv")...).Get("batch_id").Str
	u.edit("out.csv", map[[2]string]string{{"r1", "output_label"}: "Billing", {"r2", "output_label"}: "refund"})
	u.run(2, "correct", first, "--from", "out.csv").says("line 4", "refund")
	u.json(0, "items", first, "--where", "corrected").has(fields{"#": 0})

	// A spreadsheet respells numbers, and drops the zeros of a code.
	u.edit("out.csv", map[[2]string]string{{"r2", "output_label"}: "billing", {"*", "output_amount"}: "1.50", {"*", "output_code"}: "7"})
	u.run(0, triage("-o", "out.csv")...).says("tranche correct " + first + " --from out.kept.csv")
	u.json(0, "correct", first, "--from", "out.kept.csv").has(fields{"rows": 1})
	corrected := fields{"#": 1, "0.id": "r1", "0.output.label": "billing", "0.output.code": "007", "0.model_output.label": "bug"}
	u.json(0, "items", first, "--where", "corrected").has(corrected)
	u.json(0, "score", first, "--field", "label", "--gold", "corrections").has(fields{"total": 1, "correct": 0})

	u.table(5)
	second := u.json(0, triage()...).Get("batch_id").Str
	u.json(0, "items", second, "--where", "corrected").has(corrected)
	u.run(0, triage("-m", "strong", "--dry-run")...).prints("--corrections " + first)
	u.run(0, triage("-m", "strong", "--corrections", second, "--batch-id", "b")...)
	u.json(0, "items", "b", "--where", "corrected").has(corrected)

	u.run(0, "correct", "b", "--id", "r2", "--set", "label=bug")
	u.run(0, "correct", "b", "--undo")
	u.json(0, "items", "b", "--where", "corrected").has(corrected)
	u.run(0, "check")
}

func TestABlindAuditIsAnsweredSomeRowsAtATime(t *testing.T) {
	u := beginTriage(t, 200)
	u.run(0, triage("--batch-id", "b", "-o", "out.csv")...)
	u.run(0, "correct", "b", "--id", "r1", "--set", "label=billing")
	u.json(0, "audit", "b", "--rows", "60", "-o", "audit.csv").has(fields{"drawn_rows": 60})
	equal(u, "whether the file shows an answer", strings.Contains(u.read("audit.csv"), "bug"), false)
	u.run(2, "audit", "b", "--from", "out.csv").says("neither blind nor a random sample")

	// The person finds that all are bugs.
	lines, width := u.csv("audit.csv"), 1.0
	for _, rows := range []int{20, 60} {
		for _, line := range lines[1 : rows+1] {
			line[slices.Index(lines[0], "output_label")] = "bug"
		}
		u.writeCSV("audit.csv", lines)
		found := u.json(0, "audit", "b", "--from", "audit.csv")
		found.has(fields{"fields.label.answered_rows": rows, "fields.label.shares.bug.expected": 1, "fields.label.model_shares.bug": 0.5})
		now := found.Get("fields.label.accuracy.high").Num - found.Get("fields.label.accuracy.low").Num
		equal(u, "whether the range has narrowed", now < width, true)
		width = now
	}
}

func TestAPilotIsDrawnByGoldOrByValueAndGrows(t *testing.T) {
	u := begin(t)
	lines := [][]string{{"text", "gold", "lang"}}
	for row := range 100 {
		lines = append(lines, []string{fmt.Sprint("t", row), map[bool]string{true: "x"}[row%10 == 0], map[bool]string{true: "de", false: "en"}[row < 8]})
	}
	u.writeCSV("rows.csv", lines)
	done := func(id, where string, flags ...string) int64 {
		u.run(0, label(append(flags, "--batch-id", id, "--system", id)...)...)
		return u.json(0, "items", id, "--state", "succeeded", "--where", where).Get("#").Int()
	}
	equal(u, "rows with gold", done("a", `input.gold == "x"`, "--pilot", "6", "--pilot-gold", "gold"), 6)
	equal(u, "German rows", done("b", `input.lang == "de"`, "--pilot", "6", "--pilot-by", "lang"), 3)
	equal(u, "rows after a larger pilot", done("b", "true", "--pilot", "10", "--pilot-by", "lang"), 10)
}

func TestACorrectionStaysWithItsPicture(t *testing.T) {
	u := begin(t)
	u.picture("a.png", 8)
	u.picture("b.png", 9)
	u.write("rows.csv", "file\na.png\nb.png\n")
	line := []string{"run", "rows.csv", "-p", "What is it?", "--schema", "label", "--attach", "file"}
	u.provider.spoil(object(fields{"label": "cat"}))
	first := u.json(0, line...).Get("batch_id").Str
	for _, row := range []string{"1", "2"} {
		u.run(0, "correct", first, "--row", row, "--set", "label=dog")
	}
	u.picture("b.png", 10)
	next := u.run(0, line...).says("corrections of 1 row are left behind")
	u.lines(next.stdout.String()).has(fields{"#.output.label": list{"dog", "cat"}})
}

func TestCorrectionsOutliveTheBatchInWhichTheyWereMade(t *testing.T) {
	u := beginTriage(t, 2)
	first := u.json(0, triage()...).Get("batch_id").Str
	u.run(0, "correct", first, "--id", "r1", "--set", "label=billing")
	u.table(3)
	u.run(0, triage()...)
	u.run(0, "delete", first, "--yes")
	u.table(4)
	u.lines(u.run(0, triage()...).stdout.String()).has(fields{"0.output.label": "billing", "0.corrected": true})
}

func TestAnOldExportOfSomeColumnsIsNotTakenForCorrections(t *testing.T) {
	u := beginTriage(t, 2)
	u.run(0, triage("--batch-id", "monday", "--columns", "id,output_*", "-o", "monday.csv")...)
	u.write("rows.csv", "id,text\nr1,t1\nr2,t3\n")
	u.run(0, triage("--batch-id", "b")...)
	u.edit("monday.csv", map[[2]string]string{{"r1", "output_label"}: "billing"})
	u.run(2, "correct", "b", "--from", "monday.csv").says("line 2", "--export-of monday")
	u.run(0, "correct", "b", "--from", "monday.csv", "--export-of", "monday")
	u.items().has(fields{"#.output.label": list{"billing", "bug"}, "#.corrected": list{true, false}})
}
