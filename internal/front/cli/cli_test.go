package cli

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestOtherToolsSpellings(t *testing.T) {
	for line, want := range map[string]string{
		"batch show b":                  "show b",
		"--store batch batch show b":    "--store batch show b",
		"--json --store=s batch list":   "--json --store=s list",
		"batch --batch-file p.txt":      "run --batch-file p.txt",
		"--config c.yaml batch":         "run --config c.yaml",
		"--config c.yaml list":          "--config c.yaml list",
		"--config c.yaml help":          "--config c.yaml help",
		"--batch-query batch":           "run --batch-query batch",
		"--batch-query list -m demo":    "run --batch-query list -m demo",
		"run --batch-id batch rows.csv": "run --batch-id batch rows.csv",
	} {
		if got := strings.Join(rewrite(strings.Fields(line)), " "); got != want {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
}

func TestVersions(t *testing.T) {
	commit := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef"}
	for want, info := range map[string]debug.BuildInfo{
		"1.2.3":                  {Main: debug.Module{Version: "v1.2.3"}, Settings: []debug.BuildSetting{commit}},
		"dev":                    {Main: debug.Module{Version: "(devel)"}},
		"dev-0123456789ab":       {Main: debug.Module{Version: "(devel)"}, Settings: []debug.BuildSetting{commit, {Key: "vcs.modified", Value: "false"}}},
		"dev-0123456789ab+dirty": {Settings: []debug.BuildSetting{commit, {Key: "vcs.modified", Value: "true"}}},
	} {
		if got := versionOf(&info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestForecastsCountInWords(t *testing.T) {
	for want, r := range map[string]job.Range{
		"1 failure":          {Low: 1, Expected: 1, High: 1},
		"1 failure (0 to 4)": {Expected: 1, High: 4},
		"0 failures":         {},
		"1k failures":        {Low: 1000, Expected: 1000, High: 1000},
	} {
		if got := countRange(r, "failure"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheDemoModelTakesEveryCall(t *testing.T) {
	paid := job.Step{Ask: job.Ask{Model: "openai/paid", PromptTemplate: "{text}"}}
	j := &job.Job{Definition: job.Definition{Steps: []job.Step{paid}, OnFailure: []job.Step{paid}}, Settings: job.Settings{FallbackProfile: new("strong")}}
	if err := (&jobFlags{model: demoModel}).overrideDefinition(j, ""); err != nil {
		t.Fatal(err)
	}
	if asks := j.Asks(); asks[0].Model != demoModel || asks[1].Model != demoModel || j.Fallback() != "" {
		t.Errorf("it asks %+v, and falls back on %q", asks, j.Fallback())
	}
}

func TestAdviceShowsNoPassword(t *testing.T) {
	a := &app{store: "postgres://me:secret@db/work"}
	if got := a.command("list").Text; got != "tranche list --store URL" {
		t.Errorf("got %q", got)
	}
}

func TestAdviceKeepsAPilotAPilot(t *testing.T) {
	r := &run{app: &app{}, args: []string{"rows.csv"}, flags: pflag.NewFlagSet("run", pflag.ContinueOnError)}
	r.flags.IntVar(&r.pilot, "pilot", 0, "")
	if err := r.flags.Set("pilot", "60"); err != nil {
		t.Fatal(err)
	}
	typed, waited := &execution{app: r.app, id: "b", pilot: 60, again: r.again}, &execution{app: r.app, id: "b", pilot: 60}
	for want, line := range map[string]terminal.Span{
		"tranche run rows.csv --pilot 60":                       typed.resumeLine(nil),
		"tranche run rows.csv --pilot 60 --retry-failed":        typed.retryLine(nil),
		"tranche run rows.csv":                                  typed.resumeLine([]string{"pilot"}),
		"tranche retry b && tranche resume b --wait --pilot 60": waited.retryLine(nil),
		"tranche resume b --wait":                               waited.resumeLine([]string{"pilot"}),
	} {
		if line.Text != want {
			t.Errorf("got %q, want %q", line.Text, want)
		}
	}
}
