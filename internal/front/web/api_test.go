package web

import (
	"archive/zip"
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func wantFailure(t *testing.T, r reply, status int, code string, parts ...string) {
	t.Helper()
	if r.status != status || r.get("error.code").Str != code {
		t.Errorf("got %d %.300s, want %d with the code %s", r.status, r.body, status, code)
	}
	wantText(t, r.get("error.message").Str, parts...)
}

func TestLifecycle(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	s.create("b", s.upload("tickets.csv", tickets(50)), "held")
	post := func(action, body string) reply { return s.send("POST", apiRoot+"/batches/b/"+action, body) }
	state := func(r reply) string { return r.get("[state,revision]").Raw }

	wantFailure(t, post("start", `{"expected_revision": 7}`), 409, "stale_revision", "at revision 1, not 7")
	wantFailure(t, post("resume", ""), 409, "illegal_transition")
	wantFailure(t, post("start", `{"expected_revison": 1}`), 400, "usage", "expected_revision")
	wantFailure(t, post("start", `{"item_keys": ["ab"]}`), 400, "usage", "start takes no item_keys")
	wantFailure(t, post("start", `{"concurrency": 0}`), 400, "invalid_job", "concurrency")
	wantFailure(t, post("start", `{"pilot": -1}`), 400, "usage", "pilot")
	want(t, "after the refusals", state(s.api("GET", "/batches/b", "")), `["ready",1]`)

	want(t, "start", state(post("start", `{"expected_revision": 1, "concurrency": 3}`)), `["running",2]`)
	paused := post("pause", `{"expected_revision": 2, "reason": "maintenance"}`)
	want(t, "pause", paused.get("[state,pause_reason.message,settings.concurrency]").Raw, `["paused","maintenance",3]`)
	want(t, "cancel", state(post("cancel", "")), `["cancelled",4]`)
	want(t, "retry", post("retry", "").get("counts.pending").Int(), 50)
	for range 200 {
		s.permits <- struct{}{}
	}
	post("resume", "")
	done := s.await("b", func(b reply) bool { return b.get("state").Str == "completed" })
	want(t, "the outcome", done.get("counts.[succeeded,failed]").Raw, "[48,2]")

	key := s.api("GET", "/batches/b/items?state=failed", "").get("1.item_key").Str
	wantFailure(t, post("retry", `{"item_keys": []}`), 400, "usage", "no item is selected")
	want(t, "retry of one", post("retry", `{"item_keys": ["`+key[:12]+`"]}`).get("counts.pending").Int(), 1)
	want(t, "the pending row", s.api("GET", "/batches/b/items?state=pending", "").get("#.row").Raw, "[50]")
	want(t, "retry of a cause", post("retry", `{"error_code": "invalid_json"}`).get("counts.pending").Int(), 2)
}

// walk follows a list's links to its end, and gathers one field.
func (s *site) walk(path, field string) (values []string) {
	for path != "" {
		r := s.send("GET", path, "")
		for _, value := range r.get("#." + field).Array() {
			values = append(values, value.String())
		}
		path, _, _ = strings.Cut(strings.TrimPrefix(r.header.Get("Link"), "<"), ">")
	}
	return values
}

func TestPaging(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	version := s.upload("tickets.csv", tickets(75))
	s.create("a", version, "large")
	s.run("a", "")
	for query, rows := range map[string]string{
		"state=failed&limit=2": "25 50 75", "error_code=invalid_json&limit=3": "25 50 75", "error_code=timeout": "", "state=pending": "",
		"search=PARCEL&limit=4": "4 11 18 25 32 39 46 53 60 67 74", "search=parcel&state=failed": "25", "search=not+valid+json&limit=1": "25 50 75",
		"search=category": "", "search=label": "", "search=t-1007": "7",
	} {
		want(t, query, strings.Join(s.walk(apiRoot+"/batches/a/items?"+query, "row"), " "), rows)
	}
	want(t, "all rows", len(slices.Compact(s.walk(apiRoot+"/batches/a/items?limit=25", "row"))), 75)
	want(t, "the cursor of a full last page", s.api("GET", "/batches/a/items?limit=75", "").header.Get("Next-Cursor"), "")

	s.create("b", version, "small")
	s.create("c", version, "medium")
	first := s.api("GET", "/batches?limit=2", "")
	s.create("d", s.upload("more.csv", tickets(3)), "small")
	want(t, "the first page", first.get("#.batch_id").Raw, `["c","b"]`)
	want(t, "the next, after another batch was made", s.api("GET", "/batches?cursor="+first.header.Get("Next-Cursor"), "").get("#.batch_id").Raw, `["a"]`)
	want(t, "versions", strings.Join(s.walk(apiRoot+"/datasets?limit=1", "name"), " "), "more.csv tickets.csv")

	for query, part := range map[string]string{"limit=0": "limit", "limit=1001": "limit", "cursor=x": "cursor", "state=faild": `"failed"`, "sate=failed": `"state"`} {
		wantFailure(t, s.send("GET", apiRoot+"/batches/a/items?"+query, ""), 400, "usage", part)
	}
	want(t, "a cursor past the end", s.api("GET", "/batches/a/items?cursor=9223372036854775807", "").body, "[]\n")
	wantFailure(t, s.send("GET", apiRoot+"/batches/zzz/items", ""), 404, "not_found")
	wantFailure(t, s.send("GET", apiRoot+"/nothing", ""), 404, "not_found")
	wantFailure(t, s.send("PUT", apiRoot+"/batches", ""), 405, "method_not_allowed", "GET or POST")
}

func TestExports(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	s.create("b", s.upload("tickets.csv", tickets(3)), "large")
	s.run("b", "")
	for format, start := range map[string]string{"jsonl": `{"row":1,`, "csv": "id,text,category,output_label", "xlsx": "PK", "parquet": "PAR1"} {
		r := s.api("GET", "/batches/b/export?format="+format, "")
		want(t, format+" starts as it should", strings.HasPrefix(strings.TrimPrefix(r.body, "\ufeff"), start), true)
		want(t, "the disposition", r.header.Get("Content-Disposition"), "attachment; filename=b."+format)
	}
	body := s.api("GET", "/batches/b/export?format=parquet-ready", "").body
	archive, err := zip.NewReader(strings.NewReader(body), int64(len(body)))
	if err != nil || len(archive.File) != 2 {
		t.Fatal(archive, err)
	}
	want(t, "the archive", archive.File[0].Name+" "+archive.File[1].Name, "b.jsonl b.jsonl.schema.json")
	wantFailure(t, s.send("GET", apiRoot+"/batches/b/export?format=cvs", ""), 400, "usage", "csv")
	missing := s.send("GET", apiRoot+"/batches/zzz/export", "")
	wantFailure(t, missing, 404, "not_found")
	want(t, "an error's disposition", missing.header.Get("Content-Disposition"), "")
}

func TestPilotsReuseScoreAndCompare(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	version := s.upload("tickets.csv", tickets(120))
	for _, name := range []string{"small", "large"} {
		s.create(name, version, name)
		b := s.run(name, `{"pilot": 60}`)
		want(t, "the pilot", b.get("[pause_reason.code,forecast.basis,counts.pending]").Raw, `["pilot","measured",60]`)
	}
	right := 0
	for _, item := range s.api("GET", "/batches/small/items?state=succeeded", "").get("@this").Array() {
		if item.Get("output.label").Str == item.Get("input.category").Str {
			right++
		}
	}
	want(t, "the score", s.api("GET", "/batches/small/score?gold=category", "").get("[correct,total,not_run]").Raw, fmt.Sprintf("[%d,60,60]", right))
	c := s.api("GET", "/compare?batch_id=small&batch_id=large&gold=category", "")
	want(t, "the comparison", c.get("[rows,batches.0.score.correct,pairs.0.too_small_to_tell]").Raw, fmt.Sprintf("[60,%d,false]", right))
	wantText(t, s.send("GET", "/compare?batch=small&batch=large&gold=category", "").body, "2 is more accurate")

	s.api("POST", "/batches/large/resume", "")
	succeeded := s.await("large", func(b reply) bool { return b.get("state").Str == "completed" }).get("counts.succeeded").Int()
	again := fmt.Sprintf("dataset_version_id: %s\nmodel: large\nprompt_template: \"Which team should handle this ticket?\\n{text}\"\noutput_schema: 'label: billing|bug|account|shipping'",
		s.upload("tickets.csv", tickets(121)))
	want(t, "reused rows", s.api("POST", "/preflight", again).get("reuse.reused_rows").Int(), succeeded)
	want(t, "reused rows when fresh", s.api("POST", "/preflight?fresh=true", again).get("reuse.reused_rows").Int(), 0)
	want(t, "creating", s.api("POST", "/batches", again).status, http.StatusCreated)
	want(t, "creating again", s.api("POST", "/batches", again).status, http.StatusOK)
}

// listen opens a stream, and returns a function that reads its next event.
func (s *site) listen(path string) (next func() (name string, data gjson.Result)) {
	s.Helper()
	request, _ := http.NewRequestWithContext(s.Context(), http.MethodGet, s.URL+path, nil)
	request.Header = http.Header{"Authorization": {"Bearer " + testToken}, "Accept": {eventStream}}
	response, err := s.Client().Do(request) //nolint:bodyclose // The test's context ends it.
	if err != nil || response.Header.Get("Content-Type") != eventStream {
		s.Fatal(response, err)
	}
	lines := bufio.NewReader(response.Body)
	return func() (name string, data gjson.Result) {
		for {
			line, err := lines.ReadString('\n')
			field, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			if field == "event" {
				name = value
			} else if field == "data" || err != nil {
				return name, gjson.Parse(value)
			}
		}
	}
}

func TestEventsFollowABatchUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	s.create("b", s.upload("tickets.csv", tickets(3)), "small")
	next := s.listen(apiRoot + "/batches/b/events")
	_, b := next()
	want(t, "the first event", b.Get("state").Str, "ready")
	s.api("POST", "/batches/b/cancel", "")
	_, b = next()
	want(t, "the second", b.Get("state").Str, "cancelled")
	s.api("DELETE", "/batches/b", "")
	name, _ := next()
	want(t, "the last", name, "gone")
}

func TestADefinitionCanBeSentBackAsAJob(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	s.create("b", s.upload("tickets.csv", tickets(3)), "small", "system_prompt", "@@notes.txt")
	again := s.api("POST", "/batches", s.api("GET", "/batches/b/definition", "").body)
	want(t, "the batch that it is", again.get("batch_id").Str, "b")
}
