//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func TestABucketInAndOut(t *testing.T) {
	u := begin(t)
	u.write("s3/data/parts/a.jsonl", `{"text": "t1"}`+"\n")
	u.write("s3/data/parts/b.jsonl", `{"text": "t2"}`+"\n")
	u.write("s3/data/parts/_SUCCESS", "")
	u.write("s3/data/docs/one.txt", "t3")
	u.setenv(testenv.S3(t, u.path("s3"))...)
	line := []string{"run", "s3://data/parts/", "--input-format", "jsonl", "-p", "%{text}", "--schema", "label", "-o", "s3://data/out/labels.jsonl"}
	for range 2 {
		u.run(0, line...)
		u.allLabelled(u.lines(u.read(u.only("s3/data/out/*"))), 2)
	}
	u.write("s3/data/own.jsonl", "someone's own work")
	u.run(0, append(line, "-o", "s3://data/own.jsonl")...).says("own.kept.jsonl")
	equal(u, "what was kept", u.read("s3/data/own.kept.jsonl"), "someone's own work")
	u.lines(u.run(0, "run", "s3://data/docs/", "-p", "%{text}", "--schema", "label").stdout.String()).has(fields{"#.output.label": []string{"t3"}})
	u.sent(3)

	u.run(2, "run", "s3://data/none.csv", "-p", "{text}").says("s3://data/none.csv")
	u.setenv("AWS_SECRET_ACCESS_KEY=wrong")
	u.run(2, line...).says("check the AWS keys")
}

func TestAURLIsReadWholeOrNotAtAll(t *testing.T) {
	u := begin(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut.csv" {
			w.Header().Set("Content-Length", "999")
		}
		fmt.Fprint(w, "text\nt1\nt2\n")
	}))
	defer server.Close()
	u.run(2, "import", server.URL+"/cut.csv")
	u.json(0, "datasets").has(fields{"#": 0})
	for _, token := range []string{"first-s3cret", "second-s3cret"} {
		u.allLabelled(u.lines(u.run(0, "run", server.URL+"/rows.csv?token="+token, "-p", "%{text}", "--schema", "label").stdout.String()), 2)
	}
	u.sent(2)
	equal(u, "whether the token is stored", strings.Contains(u.json(0, "datasets").Raw, "s3cret"), false)
}

func TestChosenRowsAreReusedByTheFullRun(t *testing.T) {
	u := begin(t)
	u.table(20)
	line := []string{"run", "rows.csv", "-p", "%{text}", "--schema", "label"}
	u.lines(u.run(0, append(line, "--where", `id != "r1"`, "--limit", "2")...).stdout.String()).has(fields{"#.input.id": []string{"r2", "r3"}})
	u.run(2, append(line, "--where", `idd == "r1"`)...).says(`did you mean "id"`)
	u.allLabelled(u.lines(u.run(0, line...).stdout.String()), 20)
	u.sent(20)
}

func TestPruningKeepsWhatTheNextNightNeeds(t *testing.T) {
	u := begin(t)
	night := func(rows int) string {
		u.table(rows)
		return u.json(0, "run", "rows.csv", "-p", "%{text}", "--schema", "label", "--id-field", "id").Get("batch_id").Str
	}
	corrected := night(3)
	u.run(0, "correct", corrected, "--id", "r1", "--set", "label=mine")
	night(4)
	last := night(5)
	u.run(2, "prune", "--keep", "1").says("--yes")
	u.json(0, "prune", "--older-than", "30d", "--yes").has(fields{"batch_ids.#": 0})
	u.run(0, "prune", "--keep", "1", "--yes")
	u.json(0, "list").has(fields{"#.batch_id": []string{last, corrected}})
	u.json(0, "datasets").has(fields{"#": 2})
	u.json(0, "items", night(6)).has(fields{"0.output.label": "mine"})
	u.json(0, "report", last).has(fields{"project_usage.model_calls": 6})
	u.sent(6)
	u.run(0, "check")
}

func TestEventsAreAllThatARunPrints(t *testing.T) {
	u := begin(t)
	u.table(4)
	release := u.provider.holdAfter(1)
	run := u.start(label("--events", "--budget", "3calls", "-o", "out.csv")...)
	run.until("there is progress", func() bool { return strings.Contains(run.stdout.String(), `"done":1`) })
	release()
	u.lines(run.wait(3).stdout.String()).has(fields{
		"0.event": "preflight", `#(event=="progress").total`: 4, "@reverse.0.event": "result", "@reverse.0.batch.pause_reason.code": "budget",
		"@reverse.0.remedies.0.option": "budget", "@reverse.0.output": "out.csv",
	})
	equal(u, "standard error", run.stderr.String(), "")
	u.lines(u.run(2, label("--events", "--pilot", "x")...).stdout.String()).has(fields{"#.event": []string{"error"}, "0.code": "usage"})
}
