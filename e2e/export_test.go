//go:build linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

func TestEachFormatHoldsEveryRow(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.provider.answer(func(r *request) reply {
		if r.Prompt == "t2" {
			return reply{Text: "no"}
		}
		return object(fields{"label": r.Prompt, "n": 7})
	})
	u.run(1, label("--schema", "label, n: int")...)
	for _, name := range []string{"out.jsonl", "out.CSV", "out.xlsx", "out.parquet"} {
		u.run(0, "export", "b", name).says("3 rows")
	}
	u.lines(u.read("out.jsonl")).has(fields{"@this": u.items().Value()})
	equal(u, "CSV on standard output", strings.TrimPrefix(u.run(0, "export", "b", "-", "--format", "csv").stdout.String(), "\ufeff"), strings.TrimPrefix(u.read("out.CSV"), "\ufeff"))
	for name, number := range map[string]list{"out.CSV": {"7", "", "7"}, "out.xlsx": {"7", "", "7"}, "out.parquet": {7, nil, 7}} {
		u.json(0, "import", name).has(fields{"sample.#.text": list{"t1", "t2", "t3"}, "sample.#.output_n": number, "sample.#.item_state": list{"succeeded", "failed", "succeeded"}})
	}
	u.run(0, "export", "b", "out.parquet.jsonl", "--format", "parquet-ready")
	u.lines(u.read("out.parquet.jsonl")).has(fields{"#.row": list{1, 2, 3}})
	u.document(u.read("out.parquet.jsonl.schema.json")).has(fields{"rows": 3})
}

func TestNoCellBecomesAFormula(t *testing.T) {
	u := begin(t)
	u.write("rows.csv", "text,=head,item_state\n=1+1,-5,mine\n@SUM(A1),+0.25,mine\n-2+3,\t=1,mine\n")
	u.run(0, label("-o", "out.csv")...)
	var cells [][]string
	for _, record := range u.csv("out.csv") {
		cells = append(cells, record[:5])
	}
	equal(u, "cells", cells, [][]string{
		{"text", "'=head", "item_state", "output_label", "item_state_2"},
		{"'=1+1", "-5", "mine", "'=1+1", "succeeded"},
		{"'@SUM(A1)", "+0.25", "mine", "'@SUM(A1)", "succeeded"},
		{"'-2+3", "'\t=1", "mine", "'-2+3", "succeeded"},
	})
	u.run(0, "export", "b", "out.xlsx")
	book, err := excelize.OpenFile(u.path("out.xlsx"))
	u.must(err)
	defer book.Close()
	formula, err := book.GetCellFormula("Results", "D2")
	u.must(err)
	value, err := book.GetCellValue("Results", "D2")
	u.must(err)
	equal(u, "formula and value", []string{formula, value}, []string{"", "=1+1"})
}

func TestAnUnfinishedBatchLeavesAnothersFileAlone(t *testing.T) {
	u := begin(t)
	u.table(4)
	states := func(name string) (states []string) {
		records := u.csv(name)
		for _, record := range records[1:] {
			states = append(states, record[slices.Index(records[0], "item_state")])
		}
		return states
	}
	for _, budget := range []string{"1calls", "2calls"} { // Its own file is its to replace.
		u.run(3, label("-o", "out.csv", "-c", "1", "--budget", budget)...)
	}
	equal(u, "states", states("out.csv"), []string{"succeeded", "succeeded", "pending", "pending"})
	u.absent("out.partial.csv")
	u.run(0, label("-o", "out.csv", "--budget", "4calls")...)
	finished := u.read("out.csv")

	other := label("-o", "out.csv", "-c", "1", "--batch-id", "other", "-m", "strong")
	u.run(3, append(other, "--budget", "1calls")...).says("out.partial.csv")
	equal(u, "the finished batch's file", u.read("out.csv"), finished)
	equal(u, "states", states("out.partial.csv"), []string{"succeeded", "pending", "pending", "pending"})
	u.run(0, append(other, "--budget", "4calls")...)
	contains(u, u.read("out.csv"), "openai/large")
}

func TestARunningBatchCanBeExported(t *testing.T) {
	u := begin(t)
	u.table(4)
	u.provider.holdAfter(2)
	u.start(label("-c", "1")...).untilHeld(1)
	u.lines(u.run(0, "export", "b", "-").stdout.String()).has(fields{"#.state": list{"succeeded", "succeeded", "running", "pending"}})
}

func TestTheOutputPathIsCheckedBeforeTheFirstCall(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.write("folder.csv/file", "")
	for _, path := range []string{"folder.csv", "rows.csv/out.csv"} {
		u.run(5, label("-o", path)...).says(path)
	}
	u.launch(u.shell(`ln -s rows.csv soft.csv && ln rows.csv hard.csv`)).wait(0)
	for _, alias := range []string{"soft.csv", "hard.csv"} {
		u.run(2, label("-o", alias)...)
	}
	u.launch(u.shell(`tranche run - -p '{text}' -o rows.csv < rows.csv`)).wait(2)
	u.sent(0)
}

func TestWhatAFormatCannotHoldIsAnErrorAndTheOldFileStays(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.write("out.xlsx", "old")
	u.provider.spoil(object(fields{"label": strings.Repeat("x", 40_000)}), "t2")
	u.run(0, label()...)
	u.run(5, "export", "b", "out.xlsx").says("row 2", "32,767")
	equal(u, "the old file", u.read("out.xlsx"), "old")
	u.absent(".tranche-*")
}

func TestAnEditedExportIsKept(t *testing.T) {
	u := begin(t)
	u.table(2)
	line := label("-o", "out.csv")
	u.write("out.csv", "")
	u.run(0, line...)
	u.run(0, append(line, "--batch-id", "other", "-m", "strong")...)
	u.run(0, line...)
	u.absent("out.kept*")

	clean := u.read("out.csv")
	u.write("out.csv", clean+"first")
	u.run(0, line...).says("out.kept.csv")
	u.write("out.csv", clean+"second")
	u.json(0, "export", "b", "out.csv").has(fields{"kept": list{"out.kept.2.csv"}})
	equal(u, "files", []string{u.read("out.csv"), u.read("out.kept.csv"), u.read("out.kept.2.csv")}, []string{clean, clean + "first", clean + "second"})

	u.write("mine.jsonl", "notes")
	u.write("mine.jsonl.schema.json", "more notes")
	u.run(0, "export", "b", "mine.jsonl", "--format", "parquet-ready").says("mine.kept.jsonl", "mine.jsonl.schema.kept.json")
}

func TestAnEditedPartialFileIsNotRemoved(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.write("out.csv", "mine")
	u.run(3, label("-o", "out.csv", "-c", "1", "--budget", "1calls")...)
	u.write("out.partial.csv", "edited")
	u.run(0, label("-o", "out.csv", "--budget", "3calls")...)
	equal(u, "files", []string{u.read("out.partial.csv"), u.read("out.kept.csv")}, []string{"edited", "mine"})
}

func TestAPilotReplacesOnlyAnotherPilotsFile(t *testing.T) {
	u := begin(t)
	u.table(6)
	pilot := func(id, model, path string) []string {
		return label("--batch-id", id, "-m", model, "--pilot", "2", "-o", path)
	}
	u.run(0, label("--batch-id", "first", "--pilot", "2", "-o", "try.csv")...)
	u.run(0, pilot("second", "strong", "try.csv")...)
	contains(u, u.read("try.csv"), "openai/large")
	u.absent("try.*.csv")

	u.write("try.csv", "marked")
	u.run(0, pilot("third", "demo", "try.csv")...).says("try.kept.csv")
	equal(u, "the edited file", u.read("try.kept.csv"), "marked")
	contains(u, u.read("try.csv"), "demo")

	u.run(0, label("-o", "try.csv")...)
	whole := u.read("try.csv")
	u.run(0, pilot("fourth", "strong", "try.csv")...).says("try.partial.csv")
	equal(u, "the finished batch's file", u.read("try.csv"), whole)
}

func TestWhatXLSXCannotHoldIsFoundBeforeTheFirstCall(t *testing.T) {
	u := begin(t)
	u.write("rows.csv", "text,note\nt1,short\nt2,"+strings.Repeat("x", 32_768)+"\n")
	u.run(2, label("-o", "new/out.xlsx")...).says("row 2", `"note"`, "32,767")
	u.run(2, label("--format", "xlsx")...)
	u.sent(0)
	u.absent("new")

	u.write("rows.csv", "text,note\nt1,"+strings.Repeat("é", 32_767)+"\n")
	u.run(0, label("-o", "new/july/out.xlsx")...)
	u.json(0, "import", "new/july/out.xlsx").has(fields{"rows": 1})
}

func TestAnExportOfSomeColumnsIsNoFileOfItsFolder(t *testing.T) {
	u := begin(t)
	u.write("d/a.txt", "a")
	u.run(0, "run", "d", "-p", "{text}", "--columns", "path,output", "-o", "d/first.csv")
	u.json(0, "run", "d", "-p", "{text}", "-o", "second.csv").has(fields{"counts.total": 1})
}

func TestAPartialFileIsAsPrivateAsTheOneBesideIt(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.must(os.WriteFile(u.path("out.csv"), []byte("mine"), 0o600))
	u.run(3, label("--budget", "1calls", "-o", "out.csv")...)
	info, err := os.Stat(u.path("out.partial.csv"))
	u.must(err)
	equal(u, "its permissions", info.Mode().Perm(), 0o600)
}
