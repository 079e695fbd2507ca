package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

const (
	testToken = "the-test-token"
	// hostile would make an element with the id "planted" if it were ever taken for HTML.
	hostile = `</td></textarea>"><img id=planted src=x onerror="document.title='planted'"><script>document.title='planted'</script>{{.}}`
)

// site is a server with a real store and a real host, and made-up models.
type site struct {
	testing.TB
	*httptest.Server
	svc    *control.Services
	server *Server
	folder string
	// permits lets the model "held" answer, one call for each.
	permits chan struct{}
	// delay is how long the other models take.
	delay time.Duration
	// rest stops the host, and leaves the server up. stop closes the store too.
	rest, stop func()
	// start opens the store, and serves it with a token.
	start func(token string)
	// serving is nil while the server is down.
	serving atomic.Pointer[Server]
	// asked counts the calls for each prompt.
	asked sync.Map
}

// newSite starts a site on the store at a location, or on a new folder if that is "".
func newSite(t testing.TB, location string, options Options) *site {
	t.Helper()
	s := &site{TB: t, folder: t.TempDir(), permits: make(chan struct{}, 10_000)}
	cfg := &config.Config{
		Outputs: config.Outputs{Root: filepath.Join(s.folder, "runs")},
		Tools:   map[string]config.Command{"lint": {Command: []string{"true"}}}, MCPServers: map[string]config.MCPServer{"search": {Command: []string{"true"}}},
	}
	options.WorkDir, options.MaxUploadBytes = s.folder, cmp.Or(options.MaxUploadBytes, 1<<30)
	options.Models = []Model{
		{Name: "small", Provider: "example", KeyVariable: "EXAMPLE_API_KEY", KeyFound: true, Price: &price.Rates{Input: price.Dollar}},
		{Name: "keyless", Provider: "elsewhere", KeyVariable: "ELSEWHERE_API_KEY"},
	}
	s.start = func(token string) {
		ctx, cancel := context.WithCancel(context.Background())
		svc, err := control.Open(ctx, cmp.Or(location, filepath.Join(s.folder, "store")), cfg, s.resolve)
		if err != nil {
			t.Fatal(err)
		}
		options.Token = token
		s.svc, s.server = svc, New(ctx, svc, options)
		s.serving.Store(s.server)
		var hosting sync.WaitGroup
		working, stopWorking := context.WithCancel(ctx)
		hosting.Go(func() { host.New(svc.Store, cfg, s.resolve, true).Serve(working, slog.New(slog.DiscardHandler)) })
		s.rest = func() {
			stopWorking()
			hosting.Wait()
		}
		s.stop = func() {
			s.serving.Store(nil)
			cancel()
			s.rest()
			if err := svc.Close(); err != nil {
				t.Error(err)
			}
		}
	}
	s.start(testToken)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server := s.serving.Load()
		if server == nil {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		close(s.permits)
		s.stop()
		s.Close()
	})
	return s
}

// intents are 77 labels, and questions is a table with one of them beside each text.
func intents() (labels []string) {
	for _, thing := range strings.Fields("card cash payment transfer refund account passcode balance exchange deposit statement") {
		for _, trouble := range strings.Fields("declined delayed missing blocked wrong duplicated limit") {
			labels = append(labels, thing+"_"+trouble)
		}
	}
	return labels
}

func questions(rows int) string {
	table := "id,text,notes,intent\n"
	for row := range rows {
		label := intents()[row%77]
		table += fmt.Sprintf("Q%d,Why is my %s? (%d),%s,%s\n", row+1, strings.Replace(label, "_", " ", 1), row, strings.Repeat("an internal remark ", 8), label)
	}
	return table
}

// intentOf gets all the questions about the last three things wrong, and changes its mind about every seventh.
func (s *site) intentOf(asked string) string {
	at := slices.IndexFunc(intents(), func(label string) bool { return strings.Contains(asked, strings.Replace(label, "_", " ", 1)) })
	calls, _ := s.asked.LoadOrStore(asked, new(atomic.Int64))
	if call := calls.(*atomic.Int64).Add(1); at >= 56 || at%7 == 3 && call == 2 {
		at -= 7 - 14*map[bool]int{true: 1}[at < 7]
	}
	return intents()[at]
}

var topics = []struct{ label, text string }{
	{"billing", "I was charged twice for my subscription this month"},
	{"bug", "The app crashes whenever I open the settings screen"},
	{"billing", "Please send a corrected invoice with our VAT number"},
	{"account", "I cannot sign in since I changed my phone"},
	{"shipping", "My parcel has been marked as delivered, but it never came"},
	{"billing", "When will the refund reach my card?"},
	{"bug", "Exports come out empty when a filter is set"},
}

// tickets is a table with the right label beside each text. Every 25th row gets no valid answer.
func tickets(rows int) string {
	var table strings.Builder
	table.WriteString("id,text,category\n")
	for row := 1; row <= rows; row++ {
		topic, note := topics[row%len(topics)], ""
		if row%25 == 0 {
			note = " (garbled)"
		}
		fmt.Fprintf(&table, "T-%d,\"%s. Order %d%s\",%s\n", 1000+row, strings.TrimSuffix(topic.text, "?"), 52000+row, note, topic.label)
	}
	return table.String()
}

func hostileTable() string {
	var table strings.Builder
	_ = csv.NewWriter(&table).WriteAll([][]string{
		{"text", "category", hostile}, {hostile, hostile, "=1+1"}, {hostile + " (garbled)", "bug", strings.Repeat("W", 400)}, {hostile, "bug", "\u202eright to left"},
	})
	return table.String()
}

// resolve knows small, medium and large, each dearer and right more often than the last; held,
// which waits for permits; locked, whose key is refused; echo; and agent, which uses tools.
func (s *site) resolve(name string) (*config.Target, error) {
	cents, known := map[string]price.USD{"small": 10, "medium": 80, "large": 500, "held": 100, "locked": 100, "echo": 100, "agent": 100, "twohanded": 100, "banker": 100, "quoter": 100, "keyless": 100}[name]
	if !known {
		return nil, problem.New(problem.InvalidConfig, "unknown model %q", name)
	}
	fake := namedModel{func(ctx context.Context, request *model.Request) (*model.Response, error) {
		return s.answer(ctx, name, request)
	}, name}
	rate := cents * price.Dollar / 100
	return &config.Target{
		Traits: fake.Traits(), Rates: &price.Rates{Input: rate, Output: 5 * rate, CacheRead: rate, CacheWrite: rate},
		Open: func(context.Context) (model.Model, error) {
			if name == "keyless" {
				return nil, problem.New(problem.InvalidConfig, "ELSEWHERE_API_KEY is not set")
			}
			return fake, nil
		},
	}, nil
}

type namedModel struct {
	answer func(context.Context, *model.Request) (*model.Response, error)
	name   string
}

func (m namedModel) Traits() model.Traits { return model.Traits{Name: "example/" + m.name} }

func (m namedModel) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	return m.answer(ctx, request)
}

func (s *site) answer(ctx context.Context, name string, request *model.Request) (*model.Response, error) {
	asked := request.Messages[0].Text
	luck := crc32.ChecksumIEEE([]byte(asked))
	time.Sleep(s.delay * time.Duration(50+luck%100) / 100)
	switch {
	case name == "held":
		select {
		case <-s.permits:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	case name == "locked":
		return nil, &model.Error{Fault: model.Unauthorized, Status: http.StatusUnauthorized, Message: "the key has been revoked"}
	case name == "agent" && len(request.Messages) == 1:
		return modeltest.Call("edit_file", map[string]string{"path": "notes.txt", "old": "draft", "new": "final " + hostile}), nil
	case name == "agent" && len(request.Messages) == 3:
		return modeltest.Call("save_output", map[string]string{"path": "a report #1.html", "content": hostile}), nil
	case name == "twohanded" && len(request.Messages) == 1:
		both := modeltest.Call("save_output", map[string]string{"path": "first.txt", "content": "1"})
		both.Message.ToolCalls = append(both.Message.ToolCalls, model.ToolCall{ID: "second", Name: "save_output", Arguments: `{"path": "second.txt", "content": "2"}`})
		return both, nil
	case name == "banker":
		return modeltest.JSON(map[string]string{"label": s.intentOf(asked)}), nil
	case name == "quoter":
		return modeltest.JSON(pairs("items", []any{pairs("name", "Nails", "source", "40 nails"), pairs("name", "Glue", "source", "a pot of glue")})), nil
	case name == "agent", name == "twohanded":
		return modeltest.Text("The notes are final."), nil
	}
	if strings.Contains(asked, "(garbled)") {
		return modeltest.Text("I think it is about " + map[bool]string{true: hostile, false: "billing"}[name == "echo"]), nil
	}
	if name == "echo" {
		return modeltest.JSON(map[string]string{"label": hostile}), nil
	}
	label := "account"
	for _, topic := range topics {
		if strings.Contains(asked, topic.text[:20]) && luck%100 >= map[string]uint32{"small": 45, "medium": 12, "large": 6}[name] {
			label = topic.label
		}
	}
	answer := map[string]any{map[bool]string{false: "label", true: "desk"}[bytes.Contains(request.Schema, []byte("desk"))]: label}
	if bytes.Contains(request.Schema, []byte("urgent")) {
		answer["urgent"] = luck%5 == 0
	}
	return modeltest.JSON(answer), nil
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) get(path string) gjson.Result { return gjson.Get(r.body, path) }

// send makes a request with the token. Headers are pairs, and an empty value removes one.
func (s *site) send(method, path, body string, headers ...string) reply {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		s.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+testToken)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			request.Header.Del(headers[i])
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := s.Client().Transport.RoundTrip(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		s.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(content)}
}

// api calls the API, and ends the test unless it succeeds.
func (s *site) api(method, path, body string) reply {
	s.Helper()
	r := s.send(method, apiRoot+path, body)
	if r.status >= http.StatusMultipleChoices {
		s.Fatalf("%s %s: %d %s", method, path, r.status, r.body)
	}
	return r
}

func (s *site) upload(name, content string) string {
	s.Helper()
	return s.api("POST", "/datasets?name="+name, content).get("dataset_version_id").Str
}

// create stores a batch that labels tickets. more are pairs of a job's fields and their values.
func (s *site) create(id, version, modelName string, more ...any) {
	s.Helper()
	j := pairs(append([]any{
		"batch_id", id, "dataset_version_id", version, "model", modelName, "max_retries", 1, "max_output_tokens", 100,
		"prompt_template", "Which team should handle this ticket?\n{text}", "output_schema", "label: billing|bug|account|shipping",
	}, more...)...)
	body, _ := json.Marshal(j)
	s.api("POST", "/batches", string(body))
}

// run starts a batch with a command, and waits until it has stopped.
func (s *site) run(id, command string) reply {
	s.Helper()
	s.api("POST", "/batches/"+id+"/start", command)
	return s.await(id, func(b reply) bool { return b.get("state").Str != "running" })
}

func (s *site) await(id string, reached func(reply) bool) reply {
	s.Helper()
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		b := s.api("GET", "/batches/"+id, "")
		if reached(b) {
			return b
		}
		if time.Now().After(deadline) || b.get("declined").Str != "" {
			s.Fatalf("batch %s stays at %s", id, b.body)
		}
	}
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}
