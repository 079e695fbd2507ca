package web

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

func (s *site) submit(path string, form url.Values) reply {
	return s.send("POST", path, form.Encode(), "Content-Type", asForm)
}

func TestAFormMakesTheSameBatchAsAFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	version := s.upload("t.csv", tickets(10))
	created := s.submit("/preflight", url.Values{
		"do": {"create"}, "dataset": {version}, "model": {"small"}, "prompt": {"Label\r\n{text}"}, "system": {"@home"}, "budget": {"$0.50"}, "concurrency": {"3"},
		"field_name": {"label", "", "tags", "n"}, "field_type": {"choice", "string", "choices", "int"}, "field_choices": {"a, b: c", "", "x,y,", "left over"},
	})
	b := s.api("POST", "/batches", `{"dataset_version_id": "`+version+`", "model": "small", "prompt_template": "Label\n{text}", "system_prompt": "@@home",
		"output_schema": "label: a|'b: c', tags: [x|y], n: int"}`)
	want(t, "the batch", created.header.Get("Location"), "/batches/"+b.get("batch_id").Str)
	want(t, "its settings", b.get("settings").Raw, `{"concurrency":3,"global_budget":{"cost_usd":0.5}}`)

	for field, part := range map[string]string{"budget": "a number of dollars", "model": "unknown model", "deadline": "is not a deadline", "field_choices": "two or more choices"} {
		form := url.Values{"dataset": {version}, "model": {"small"}, "prompt": {"Keep {text}"}, "field_name": {"label"}, "field_type": {"choice"}, "field_choices": {"a,b"}}
		form.Set(field, "soon")
		r := s.submit("/preflight", form)
		want(t, "a bad "+field, r.status, http.StatusBadRequest)
		wantText(t, r.body, part, "Keep {text}</textarea>", `value="soon"`)
	}
}

func TestACopiedJobReadsBackTheSame(t *testing.T) {
	t.Parallel()
	for source, mode := range map[string]string{
		`{"prompt_template": "@@a {x}", "output_schema": "a: b|c, d: [e|f], g: bool, h: [string], i: number", "max_retries": 0, "delivery": "batch"}`: "",
		`{"prompt_template": "{x}", "output_schema": "a?: int"}`:                                                    "file",
		`{"prompt_template": "<{x}>", "timeout_seconds": 5, "system_prompt": "@@notes.txt"}`:                        "file",
		`{"steps": [{"name": "a", "prompt_template": "@@x", "cached_prompts": ["@ y", "@@@z"]}], "model": "small"}`: "file",
	} {
		j, err := job.Parse("job", []byte(source), "")
		if err != nil {
			t.Fatal(err)
		}
		form, _ := formOf(j)
		want(t, "the mode for "+source, form.Get("mode"), mode)
		again, err := jobOf(form)
		if mode == "file" {
			again, err = job.Parse("job", []byte(form.Get("source")), "")
		}
		if err != nil || !saysTheSame(again, j) {
			t.Errorf("%s came back as %+v, %v", source, again, err)
		}
	}
}

func TestButtons(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	s.create("b", s.upload("t.csv", tickets(125)), "large", "global_budget", pairs("model_calls", 5))
	s.run("b", "")
	wantText(t, s.send("GET", "/batches/b", "").body, "would not fit the budget", `name="budget_calls" value="5"`, `name="revision" value="3"`)

	stale := s.submit("/batches/b/resume", url.Values{"revision": {"1"}})
	want(t, "a stale revision", stale.status, http.StatusConflict)
	wantText(t, stale.body, "Nothing was changed", "as it was at revision 1", "come to revision 3 and is paused", "<td>start</td>")
	s.submit("/batches/b/resume", url.Values{"revision": {"3"}, "budget_calls": {"500"}})
	s.await("b", func(b reply) bool { return b.get("state").Str == "completed" })

	none := s.submit("/batches/b/retry", url.Values{"selection": {"true"}})
	wantText(t, none.body, "no item is selected")
	keys := regexp.MustCompile(`name="item" value="(\w+)"`).FindAllStringSubmatch(s.send("GET", "/batches/b/items?state=failed", "").body, -1)
	want(t, "boxes", len(keys), 5)
	s.submit("/batches/b/retry", url.Values{"selection": {"true"}, "item": {keys[1][1], keys[3][1]}})
	want(t, "the selection", s.api("GET", "/batches/b/items?state=pending", "").get("#.row").Raw, "[50,100]")

	path, firstRows := "/batches/b/items?state=succeeded", ""
	for _, direction := range []string{"next", "next", "prev", "prev", "prev"} {
		body := s.send("GET", path, "").body
		firstRows += regexp.MustCompile(`id="row-(\d+)"`).FindStringSubmatch(body)[1] + " "
		if found := regexp.MustCompile(`rel="` + direction + `" href="([^"]+)"`).FindStringSubmatch(body); found != nil {
			path = html.UnescapeString(found[1])
		}
	}
	want(t, "each page's first row", firstRows, "1 53 105 53 1 ")
}

func TestWatchersShareOneReader(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var loads atomic.Int64
		all, leaves := newFeeds(t.Context()), []func(){}
		var last <-chan []byte
		for range 20 {
			events, leave := all.watch("b", func(context.Context) (any, error) { return fmt.Sprint("load\n", loads.Add(1)), nil })
			last, leaves = events, append(leaves, leave)
			time.Sleep(feedPeriod / 4)
		}
		time.Sleep(5*feedPeriod + feedPeriod/2)
		want(t, "loads in ten and a half periods", loads.Load(), 11)
		want(t, "what a slow watcher gets", string(<-last), "event: message\ndata: \"load\\n11\"\n\n")
		for _, leave := range leaves {
			leave()
		}
		time.Sleep(5 * feedPeriod)
		want(t, "loads once all have left", loads.Load(), 11)
	})
}

func TestTheMatrixAccountsForEveryRow(t *testing.T) {
	t.Parallel()
	score := &results.Score{Failed: 2, Confusions: []results.Confusion{
		{Gold: "L0", Predicted: "L1", Count: 3}, {Gold: "L0", Predicted: "L13", Count: 1}, {Gold: "L12", Predicted: "L13", Count: 4}, {Gold: "L1", Predicted: results.FailedLabel, Count: 2},
	}}
	for i := range 14 {
		score.Labels = append(score.Labels, &results.LabelScore{Label: fmt.Sprint("L", i), Correct: 4, Support: map[int]int64{0: 4, 1: 2, 12: 4}[i] + 4})
	}
	m := matrixOf(score)
	want(t, "the last columns", strings.Join(m.Columns[11:], " "), "L11 (all others) (failed)")
	want(t, "L0", fmt.Sprint(m.Rows[0].Cells[:2], m.Rows[0].Cells[12]), "[{4 true 2} {3 false 2}] {1 false 1}")
	want(t, "L1's failures", m.Rows[1].Cells[13].Count, 2)
	want(t, "the others, right and wrong together", m.Rows[12].Cells[12], matrixCell{Count: 12})
}

func TestCharts(t *testing.T) {
	t.Parallel()
	c := lineChart("Spend", []float64{0, 1, 3}, 60, 4, price.Rough)
	want(t, "the line", fmt.Sprintln(c.Points, c.Top, c.Limit, c.LimitY, c.Table), "0,100 50,75 100,25 $4.00 $4.00 0 [[30s $1.00] [1m 00s $3.00]]\n")
	compared := func(cost, accuracy float64) *results.Compared {
		return &results.Compared{ProjectedCostUSD: &job.Range{Expected: cost}, Score: &results.Accuracy{Total: 9, Accuracy: accuracy, Low: accuracy - 0.05, High: accuracy + 0.05}}
	}
	plot := scatterOf(&results.Comparison{Batches: []*results.Compared{compared(0.1, 0.7), {}, compared(10, 0.9)}})
	want(t, "the dots", fmt.Sprint(plot.Dots, plot.Across), "[{1 0 75 87.5 62.5} {3 100 25 37.5 12.5}] [{0 $0.10} {50 $1.00} {100 $10.00}]")
	want(t, "a message", worded(problem.Messagef("if that is wrong, pass `--header-row`")), "if that is wrong, use “Header row”")
}
