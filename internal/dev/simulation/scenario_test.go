package simulation

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

type shape string

const (
	plain    shape = "one prompt"
	agent    shape = "agent"
	pipeline shape = "pipeline"
	agreeing shape = "one prompt with agree"
	shell    shape = "pipeline with a command"
)

const (
	outputCap  = 120
	maxRewinds = 2
	// maxRowBytes is what the engine holds the rows in flight to.
	maxRowBytes = 32 << 20
	// secret is in every row, in a column that no prompt names.
	secret = "hunter2"
)

// scenario is a job, and how unkind its provider is.
type scenario struct {
	shape    shape
	hooks    bool
	texts    []string
	settings job.Settings
	project  job.Budget
	limits   config.Limits
	machines int
	// invalid is a row that was imported though bad, and broken one that the provider always fails on. 0 is none.
	invalid, broken int64
	brokenBy        fate
	// lastRowFaults gives the last row a 500 just before an outage of them.
	lastRowFaults bool
	// connections, if set, is as many as can be open, and padding makes every row that many bytes longer.
	connections, padding int
	// mischief is the percentage of calls that go wrong by themselves.
	mischief float64
	// dear makes every call cost nearly its worst case.
	dear bool
	pack int
}

func (s scenario) String() string {
	settings, _ := json.Marshal(s.settings)
	return fmt.Sprintf("%s, %d rows, pack %d, hooks %t, %s, project budget %s, limits %+v, %d machines, invalid row %d, broken row %d by %q, %d connections",
		s.shape, len(s.texts), s.pack, s.hooks, settings, s.project, s.limits, s.machines, s.invalid, s.broken, s.brokenBy, s.connections)
}

func drawScenario(seed uint64, d dice) scenario {
	s := scenario{
		shape: pick(d, plain, plain, plain, pipeline),
		hooks: d.chance(50), machines: pick(d, 1, 1, 1, 2), mischief: pick(d, 0.0, 3, 6, 20), dear: d.chance(50),
		settings: job.Settings{
			Concurrency: pick(d, nil, nil, new(8), new(16), new(16), new(32), new(64)), PartitionSize: pick(d, nil, nil, nil, new(7), new(20)),
			MaxRetries: pick(d, nil, nil, new(0), new(1)), FallbackProfile: pick(d, nil, nil, nil, new("spare")),
			TimeoutSeconds: new(1.0), MaxOutputTokens: pick(d, nil, new(outputCap)), ContinueOnError: new(d.chance(95)),
		},
	}
	// These two write files and start programs, which is slow. The rarer goes by the seed, so that a short run has it too.
	if d.chance(4) {
		s.shape = agent
	}
	if _, err := exec.LookPath("sh"); seed%200 == 20 && err == nil {
		s.shape = shell
	}
	if s.shape != agent {
		s.pack = []int{0, 0, 0, 0, 3, 8, 20}[seed%7]
	}
	if seed%11 == 3 {
		s.settings.Dedupe = new(true)
	}
	for range 50 + d.IntN(6) {
		s.texts = append(s.texts, awkwardText(d))
	}
	// It needs a table large enough to repay an audit.
	if seed%50 == 7 {
		s.shape, s.texts = agreeing, nil
		for row := range 600 {
			s.texts = append(s.texts, "about "+labels[row%len(labels)])
		}
	}
	if d.chance(10) {
		s.invalid = 1 + d.Int64N(50)
	}
	if d.chance(8) {
		s.broken, s.brokenBy = 1+d.Int64N(50), pick(d, rowError, rowFirewall, rowRefused, rowThrottled)
	}
	s.lastRowFaults = d.chance(3)
	if d.chance(4) {
		s.connections = 2 + d.IntN(10)
	}
	if seed%500 == 33 {
		s.padding = 1 << 20
	}
	if d.chance(40) {
		s.settings.GlobalBudget = drawBudget(d)
	}
	if d.chance(15) {
		s.project = drawBudget(d)
	}
	if d.chance(10) {
		s.settings.ItemBudget.ModelCalls = new(1 + d.Int64N(4))
	}
	if d.chance(8) {
		s.limits = config.Limits{Concurrency: pick(d, 0, 6, 12), RequestsPerMinute: pick(d, 0, 0, 12000)}
	}
	return s
}

var labels = []string{"refunds", "crashes", "passwords"}

// label follows from the text in all but one row of a hundred.
func (s scenario) label(row int64) string {
	if row%100 == 0 {
		return "other"
	}
	return strings.TrimPrefix(s.texts[row-1], "about ")
}

// replyLength is in tokens, where the cap adapts. Some rows think for long.
func (s scenario) replyLength(row int64) int64 {
	if row%17 == 16 {
		return 2000
	}
	return 20 + row
}

// drawBudget returns one that is likely to run out midway.
func drawBudget(d dice) job.Budget {
	calls := 20 + d.Int64N(100)
	return pick(d, job.Budget{ModelCalls: &calls}, job.Budget{Tokens: new(calls * 600)},
		job.Budget{CostUSD: new(price.USD(calls * 1_000_000))}, job.Budget{ActiveSeconds: new(float64(calls) / 8)})
}

// awkwardText would do something if it were taken for a template, a command, a formula or an escape.
func awkwardText(d dice) string {
	var text strings.Builder
	for range 1 + d.IntN(3) {
		text.WriteString(pick(d, "plain words", "{secret}", "%{secret}", "{{id}}", "{last_error}", "$(echo ran)", "`echo ran`", "'; echo ran; '",
			`"`, `\`, "=1+1", "+SUM(A1)", "@x", "<b>&amp;", "\x1b[2J", "\nrow", "../../x", "é😀"))
	}
	return text.String()
}

// definition has prompts of the form STEP ROW TEXT EARLIER, which the provider takes apart.
func (w *world) definition() job.Definition {
	ask := func(step, earlier, fields string) job.Ask {
		expanded, err := schema.Expand(fields)
		w.must(err)
		return job.Ask{Model: "main", PromptTemplate: step + " {id} {text} " + earlier, OutputSchema: expanded, Pack: w.job.pack}
	}
	d := job.Definition{Ask: ask("answer", "null", "answer")}
	switch w.job.shape {
	case plain:
		return d
	case agreeing:
		return job.Definition{Ask: ask("answer", "null", "answer: other|"+strings.Join(labels, "|")), Cascade: job.Cascade{Agree: new(job.Share(0.9))}}
	case agent:
		d.AllowedTools = []string{"remember", "recall"}
		return d
	case shell:
		return job.Definition{Steps: []job.Step{{Name: "answer", Ask: d.Ask}, {Name: "echo", Run: `printf %s "$ROW_text"`, SaveAs: "echo"}}}
	}
	d = job.Definition{Steps: []job.Step{
		{Name: "answer", Ask: ask("answer", "{review}", "answer")},
		{Name: "review", Ask: ask("review", "{answer}", "review, approved: bool")},
		{Name: "verdict", Check: "approved", OnError: &job.OnError{RewindTo: "answer", Max: maxRewinds}},
	}}
	if w.job.hooks {
		d.OnFailure = []job.Step{{Name: "apology", Ask: ask("apology", "null", "apology")}}
	}
	return d
}

func (w *world) row(number int64) job.Row {
	data, err := json.Marshal(map[string]any{"id": number, "text": w.job.texts[number-1], "secret": secret + strings.Repeat(" ", w.job.padding)})
	w.must(err)
	row := job.Row{Number: number, Line: number + 1, Key: sha256.Sum256(data), Data: data}
	if number == w.job.invalid {
		row.Invalid = "it has too many cells"
	}
	return row
}

func (w *world) createBatch() {
	ctx, total := w.t.Context(), int64(len(w.job.texts))
	var err error
	w.store, err = ledger.Open(ctx, w.folder)
	w.must(err)
	rows := func(yield func(job.Row, error) bool) {
		for n := int64(1); n <= total && yield(w.row(n), nil); n++ {
			continue
		}
	}
	// Nothing here finds a row by its key.
	keys := func(yield func(extsort.Pair, error) bool) {
		for n := uint64(1); n <= uint64(total) && yield(extsort.Pair{Key: n, Value: n}, nil); n++ {
			continue
		}
	}
	columns := []job.Column{{Name: "id", Type: "integer"}, {Name: "text", Type: "string"}, {Name: "secret", Type: "string"}}
	dataset, err := w.store.Import(ctx, ledger.Dataset{VersionID: "dsv_simulated", Rows: total, Columns: columns}, rows, keys)
	w.must(err)
	plan := &job.Plan{Kind: job.Table, Definition: w.definition(), WorkDir: w.folder, Models: map[string]job.ResolvedModel{"main": {Name: "fake/main"}}}
	if w.job.shape == agent {
		plan.RunFolder = filepath.Join(w.folder, "runs")
	}
	w.batch, err = w.store.Create(ctx, ledger.Draft{ID: "simulated", Dataset: dataset, Plan: plan, Settings: w.job.settings})
	w.must(err)
}
