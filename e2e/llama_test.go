//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// The model knows nothing, so its labels are checked for being valid and not for being right.
func TestBanking77ThroughLlamaCppSurvivesAKillAndAnOutage(t *testing.T) {
	u := begin(t)
	rows := size(t, "TRANCHE_TEST_BANKING77_ROWS", 100)
	var labels []string
	u.must(json.Unmarshal([]byte(u.read(testenv.Data(t, "data/banking77/categories.json"))), &labels))
	equal(u, "labels", len(labels), 77)
	source := testenv.Data(t, "data/banking77/test.csv")
	questions := u.csv(source)
	if rows < len(questions)-1 {
		source, questions = "share.csv", questions[:1+rows]
		u.writeCSV(source, questions)
	}
	address, stopServer := testenv.LlamaOn(t, "0")
	u.setenv("OPENAI_BASE_URL=" + address)
	line := []string{"run", source, "-p", "Classify {text}", "--schema", "label: " + strings.Join(labels, "|"), "-m", "openai/tiny", "--price", "1,5", "-o", "labelled.csv", "--json"}
	startPart := func(id string, more ...string) *process {
		run := u.start(append(slices.Concat(line, more), "--batch-id", id)...)
		for done := 0; done < rows/3 && run.running(); time.Sleep(time.Duration(rows) * time.Millisecond / 2) {
			done = int(u.json(0, "list").Get(`#(batch_id=="` + id + `").counts.succeeded`).Int())
		}
		if !run.running() {
			t.Fatalf("it ended too soon:\n%s", &run.stderr)
		}
		return run
	}
	finish := func(run *process) document {
		select {
		case <-run.ended:
		case <-time.After(time.Duration(rows) * 200 * time.Millisecond):
		}
		ended := run.wait(0).json()
		ended.has(fields{"counts.succeeded": rows})
		t.Logf("usage %s, unconfirmed %s", ended.Get("usage|@ugly").Raw, ended.Get("unconfirmed_usage|@ugly").Raw)
		labelled := u.csv("labelled.csv")
		equal(u, "lines", len(labelled), 1+rows)
		for i, record := range labelled[1:] {
			if !slices.Equal(record[:2], questions[1+i]) || !slices.Contains(labels, record[2]) {
				t.Errorf("row %d is %q, for %q", i+1, record[:3], questions[1+i])
			}
		}
		return ended
	}

	startPart("killed").kill()
	first := finish(u.start(append(line, "--batch-id", "killed")...))
	first.has(fields{"usage.model_calls": rows})

	run := startPart("outage", "--fresh", "--budget", fmt.Sprintf("%.6fusd", 2*first.Get("usage.cost_usd").Num))
	stopServer()
	time.Sleep(min(time.Duration(rows)*10*time.Millisecond, 30*time.Second))
	port := strings.TrimSuffix(address[strings.LastIndex(address, ":")+1:], "/v1")
	testenv.LlamaOn(t, port)
	finish(run)
}

func TestAToolRoundTripThroughLlamaCpp(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.configure("tools:\n  stock: {description: Counts stock., command: [echo, '7 {item}'], parameters: 'item: nuts|bolts'}\n")
	u.setenv("OPENAI_BASE_URL=" + testenv.Llama(t))
	u.write("job.yaml", `
batch_id: b
dataset: rows.csv
model: openai/tiny
params: {temperature: 0}
prompt_template: 'Is there stock for {text}?'
output_schema: 'enough: bool'
allowed_tools: [stock]
approved_tools: [stock]
`)
	items := u.lines(u.run(0, "run", "-f", "job.yaml").stdout.String())
	equal(u, "whether the answer is a boolean", items.Get("0.output.enough").IsBool(), true)
	sent := u.json(0, "attempts", "b", "--row", "1").Get("0.request").Raw
	if !strings.Contains(sent, "7 nuts") && !strings.Contains(sent, "7 bolts") {
		t.Errorf("the tool's result did not go back to the model: %s", sent)
	}
}
