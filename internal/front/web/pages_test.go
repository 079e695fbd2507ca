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

	"github.com/tranche/tranche/internal/control/drafts"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

// follow goes where a reply leads, and fails unless it does lead somewhere. The last address is in the Location header.
func (s *site) follow(r reply) reply {
	s.Helper()
	if r.status != http.StatusSeeOther {
		s.Fatalf("no redirect, but %d: %.500s", r.status, r.body)
	}
	address := r.header.Get("Location")
	if r = s.send("GET", address, ""); r.status == http.StatusSeeOther {
		return s.follow(r)
	}
	r.header.Set("Location", address)
	r.body = html.UnescapeString(r.body)
	return r
}

func (s *site) submit(path string, form url.Values) reply {
	s.Helper()
	return s.follow(s.send("POST", path, form.Encode(), "Content-Type", asForm))
}

// enter types a job into a new draft, asks for its price, and presses a button there if it gets so far.
func (s *site) enter(form url.Values, button string) reply {
	s.Helper()
	form.Set("do", "price")
	priced := s.submit("/drafts/"+drafts.NewID(), form)
	digest := regexp.MustCompile(`name="digest" value="(\w+)"`).FindStringSubmatch(priced.body)
	if digest == nil || button == "" {
		return priced
	}
	return s.submit(priced.header.Get("Location"), url.Values{"do": {button}, "digest": {digest[1]}})
}

func TestAFormMakesTheSameBatchAsAFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	version := s.upload("t.csv", tickets(10))
	created := s.enter(url.Values{
		"dataset": {version}, "model": {"small"}, "prompt": {"Label\r\n{text}"}, "system": {"@home"}, "budget": {"$0.50"}, "concurrency": {"3"},
		"field_name": {"label", "", "tags", "n"}, "field_type": {"choice", "string", "choices", "int"}, "field_choices": {"a, b: c", "", "x\r\ny\r\n", "left over"},
	}, "create")
	b := s.api("POST", "/batches", `{"dataset_version_id": "`+version+`", "model": "small", "prompt_template": "Label\n{text}", "system_prompt": "@@home",
		"output_schema": "label: a|'b: c', tags: [x|y], n: int"}`)
	want(t, "the batch", created.header.Get("Location"), "/batches/"+b.get("batch_id").Str)
	want(t, "its settings", b.get("settings").Raw, `{"concurrency":3,"global_budget":{"cost_usd":0.5}}`)

	for field, part := range map[string]string{
		"budget": "“Budget”</a> must be a number of dollars", "model": "unknown model", "deadline": "is not a deadline", "field_choices": "two or more choices",
		"max_output_tokens": `href="#max_output_tokens">“Longest reply”`, "agree": "such as 95%",
	} {
		form := url.Values{"dataset": {version}, "model": {"small"}, "prompt": {"Keep {text}"}, "field_name": {"label"}, "field_type": {"choice"}, "field_choices": {"a,b"}}
		form.Set(field, "soon")
		wantText(t, s.enter(form, "").body, part, "Keep {text}</textarea>", "soon")
	}
}

func TestAPriceThatIsOutOfDateStartsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	form := url.Values{"dataset": {s.upload("t.csv", tickets(10))}, "model": {"small"}, "prompt": {"Label {text}"}}
	priced := s.enter(form, "")
	address, digest := priced.header.Get("Location"), regexp.MustCompile(`name="digest" value="(\w+)"`).FindStringSubmatch(priced.body)[1]
	form.Set("model", "large")
	s.submit(strings.TrimSuffix(address, "/price"), form)
	wantText(t, s.submit(address, url.Values{"do": {"start"}, "digest": {digest}}).body, "nothing was started", "example/large")
	want(t, "batches", s.api("GET", "/batches", "").body, "[]\n")
}

func TestMessagesUseTheWordsOfThePages(t *testing.T) {
	t.Parallel()
	for m, wanted := range map[*problem.Message]string{
		new(problem.Messagef("if that is wrong, pass `--header-row`")):    "[{if that is wrong, use  } {“Header row” /d#header_row} { }]",
		new(problem.Messagef("first type: `tranche retry %s`", "b")):      "[{first use  } {“Retry” /batches/b} { }]",
		new(problem.Messagef("max_retries: too many, says the model")):    "[{ } {“Retries for a row” /d#max_retries} {: too many, says the model }]",
		new(problem.Messagef("model %q is unknown; \x000\x00", "my_own")): `[{model "my_own" is unknown; 0 }]`,
	} {
		want(t, m.Text, fmt.Sprint([]part(place{form: "/d"}.word(*m))), wanted)
	}
}

func TestACopiedJobReadsBackTheSame(t *testing.T) {
	t.Parallel()
	for source, mode := range map[string]string{
		`{"prompt_template": "@@a {x}", "output_schema": "a: b|c, d: [e|f], g: bool, h: [string], i: number", "max_retries": 0, "delivery": "batch"}`: "",
		`{"prompt_template": "{x}", "output_schema": "a: [{b, c: number, d: quote, e: f|g}], h: quote", "votes": 3, "dedupe": true}`:                  "",
		`{"prompt_template": "{x}", "output_schema": "a: b|c", "pack": 25, "agree": "95%", "confidence": true, "timeout_seconds": 5}`:                 "",
		`{"prompt_template": "{x}", "output_schema": "a?: int"}`:                                                                                      "file",
		`{"prompt_template": "<{x}>", "max_turns": 5, "system_prompt": "@@notes.txt"}`:                                                                "file",
		`{"steps": [{"name": "a", "prompt_template": "@@x", "cached_prompts": ["@ y", "@@@z"]}], "model": "small"}`:                                   "file",
	} {
		j, err := job.Parse("job", []byte(source), "")
		if err != nil {
			t.Fatal(err)
		}
		form, isWhole := formOf(j)
		want(t, "whether the form holds "+source, isWhole, mode == "")
		again, err := jobOf(form)
		if mode == "file" {
			file, _ := fileOf(j)
			again, err = job.Parse("job", []byte(file), "")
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

	stale := s.submit("/batches/b/resume", url.Values{"revision": {"1"}, "budget": {"12.5"}})
	wantText(t, stale.body, "Nothing was done", "(start, pause", "is now paused", `name="budget" value="12.5"`)
	s.submit("/batches/b/resume", url.Values{"revision": {"3"}, "budget_calls": {"500"}})
	s.await("b", func(b reply) bool { return b.get("state").Str == "completed" })

	wantText(t, s.send("GET", "/batches/b/definition", "").body, "Budget in calls: 500, was 5")

	none := s.submit("/batches/b/retry", url.Values{"selection": {"true"}})
	wantText(t, none.body, "no item is selected")
	keys := regexp.MustCompile(`name="item" value="(\w+)"`).FindAllStringSubmatch(s.send("GET", "/batches/b/items?state=failed", "").body, -1)
	want(t, "boxes", len(keys), 5)
	s.submit("/batches/b/retry", url.Values{"selection": {"true"}, "then": {"wait"}, "item": {keys[1][1], keys[3][1]}})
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
	want(t, "the columns", strings.Join(m.Columns, " "), "L0 L1 L13 L12 L2 L3 L4 L5 L6 L7 L8 L9 (failed)")
	want(t, "L0", fmt.Sprint(m.Rows[0].Cells[:3], m.Rows[0].Others), "[{L0 4 true 2} {L1 3 false 2} {L13 1 false 1}] 0")
	want(t, "L1's failures", m.Rows[1].Cells[12].Count, 2)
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
}
