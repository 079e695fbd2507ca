//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestBadUsageExits2BeforeAnyCall(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ args, says []string }{
		"unknown command":         {[]string{"rnu"}, []string{"rnu", "run"}},
		"unknown flag":            {label("--bugdet", "5usd"), []string{"--bugdet", "--budget"}},
		"nothing to run":          {[]string{"run"}, []string{"tranche run tickets.csv"}},
		"no prompt":               {[]string{"run", "rows.csv"}, []string{"-p"}},
		"no data":                 {[]string{"run", "-p", "{text}"}, []string{"data"}},
		"missing data":            {[]string{"run", "nope.csv", "-p", "{text}"}, []string{"nope.csv"}},
		"unquoted prompt":         {[]string{"run", "rows.csv", "-p", "Classify", "{text}"}, []string{"quotes"}},
		"misspelt column":         {label("-p", "{txet}"), []string{"txet", "text"}},
		"path into a column":      {label("-p", "{text} {user.secret}"), []string{"user.secret"}},
		"doubled braces":          {label("-p", "{{text}}"), []string{"{{text}}", "write {text}"}},
		"no placeholder":          {label("-p", "Classify this"), []string{"{text}"}},
		"missing prompt file":     {label("-p", "@nope.md"), []string{"nope.md"}},
		"unknown type":            {label("--schema", "n: itn"), []string{"itn", "int"}},
		"broken schema":           {label("--schema", `{"type": "object",}`), []string{"schema"}},
		"schema reads a file":     {label("--schema", `{"$ref": "rows.csv"}`), []string{"$ref"}},
		"budget with no unit":     {label("--budget", "5"), []string{"5usd"}},
		"negative budget":         {label("--budget", "-5usd"), []string{"--budget"}},
		"budget with no price":    {label("-m", "openai/unlisted", "--budget", "5usd"), []string{"price", "unlisted"}},
		"no concurrency":          {label("-c", "0"), []string{"concurrency"}},
		"negative retries":        {label("--max-retries", "-1"), []string{"retries"}},
		"timeout in words":        {label("--timeout", "soon"), []string{"--timeout", "90s"}},
		"empty pilot":             {label("--pilot", "0"), []string{"--pilot"}},
		"misspelt provider":       {label("-m", "opnai/x"), []string{"opnai", "openai"}},
		"misspelt profile":        {label("-m", "strnog"), []string{"strnog", "strong"}},
		"unknown fallback":        {label("--fallback-profile", "strnog"), []string{"strnog"}},
		"unknown identity":        {label("--id-field", "idd"), []string{"idd", `"id"`}},
		"id that is a path":       {label("--batch-id", "../b"), []string{"../b"}},
		"unknown format":          {label("-o", "out.docx"), []string{"csv", "jsonl"}},
		"output over input":       {label("-o", "./rows.csv"), []string{"rows.csv"}},
		"unknown encoding":        {label("--encoding", "klingon"), []string{"klingon"}},
		"unknown delivery":        {label("--delivery", "post"), []string{"live", "batch"}},
		"deadline in words":       {label("--deadline", "soon"), []string{"6h"}},
		"unknown tool":            {label("--tool", "read_fiel", "--workspace", "."), []string{"read_fiel", "read_file"}},
		"file tool, no workspace": {label("--tool", "read_file"), []string{"workspace"}},
		"missing workspace":       {label("--tool", "read_file", "--workspace", "nope"), []string{"nope"}},
		"unknown attachment":      {label("--attach", "scan"), []string{"scan"}},
		"missing configuration":   {label("--config", "nope.yaml"), []string{"nope.yaml"}},
		"no store":                {[]string{"show", "b"}, []string{"--store"}},
		"no id":                   {[]string{"pause"}, []string{"tranche list"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.table(2)
			refused := u.run(2, append(c.args, "--json")...).says(c.says...)
			refused.json().holds("error.code", "error.message")
			equal(u, "the input", u.read("rows.csv"), "id,text\nr1,t1\nr2,t2\n")
			u.sent(0)
		})
	}
}

func TestABadJobNamesItsLine(t *testing.T) {
	t.Parallel()
	const steps = "steps:\n  - {name: a, run: 'true'}\n"
	for name, c := range map[string]struct{ job, says string }{
		"misspelt field":     {"concurency: 4", `line 2;did you mean "concurrency"`},
		"misspelt unit":      {"global_budget: {cost: 4}", "line 2;cost_usd"},
		"wrong type":         {"max_retries: many", "line 2;max_retries"},
		"field twice":        {"title: a\ntitle: b", "line 3;title"},
		"an address":         {"base_url: http://127.0.0.1/", "line 2;base_url"},
		"extra sets a model": {"prompt_template: '{text}'\nparams: {extra: {model: x}}", "line 3;model"},
		"extra sets n":       {"prompt_template: '{text}'\nparams: {extra: {n: 9}}", "line 3"},
		"extra sets a cap":   {"prompt_template: '{text}'\nparams: {extra: {max_tokens: 9}}", "line 3;max_tokens"},
		"misspelt column":    {"prompt_template: '{txet}'", "line 2;txet;text"},
		"two datasets":       {"prompt_template: '{text}'\ndataset_version_id: dsv_0", "dataset_version_id"},
		"steps and a prompt": {steps + "prompt_template: '{text}'", "steps;prompt_template"},
		"repeated step":      {steps + "  - {name: a, run: 'true'}", "line 4"},
		"two kinds in one":   {steps + "  - {name: b, run: 'true', check: 'true'}", "line 4;run;check"},
		"rewind forwards":    {steps + "  - {name: b, run: 'true', on_error: {rewind_to: c, max: 1}}\n  - {name: c, run: 'true'}", "line 4"},
		"rewind to nowhere":  {steps + "  - {name: b, run: 'true', on_error: {rewind_to: z, max: 1}}", "line 4"},
		"broken expression":  {steps + "  - {name: b, check: 'text =='}", "line 4"},
		"unknown name":       {steps + "  - {name: b, run: 'true', when: 'txet == 1'}", "line 4;txet;text"},
		"commit, no repo":    {steps + "  - {name: b, commit: done}", "repo"},
		"workspace and repo": {steps + "workspace: {dir: .}\nrepo: {dir: .}", "workspace;repo"},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.table(2)
			u.write("job.yaml", "dataset: rows.csv\n"+c.job+"\n")
			u.run(2, "create", "job.yaml").says("job.yaml").says(strings.Split(c.says, ";")...)
			u.sent(0)
		})
	}
}

func TestEveryCommandPrintsOneJSONValue(t *testing.T) {
	u := begin(t)
	for _, listing := range []string{"list", "datasets"} {
		u.json(0, listing).has(fields{"@this": list{}})
	}
	u.absent(".tranche")
	u.create(2, "")
	u.write("tranche.yaml", "model: fake\n")
	for _, line := range []string{"list", "datasets", "items b", "items b --state failed", "attempts b --row 1", "models"} {
		equal(u, line+" gives an array", u.json(0, strings.Fields(line)...).IsArray(), true)
	}
	for _, line := range []string{"version", "trust", "init other", "import rows.csv", "dry-run job.yaml", "show b", "report b",
		"export b out.csv", "backup copy.db", "check", "delete b --yes", "restore copy.db", "completion bash"} {
		equal(u, line+" gives an object", u.json(0, strings.Fields(line)...).IsObject(), true)
	}
	u.json(0, "export", "b", "-").has(fields{"#.row": list{1, 2}})
}

func TestAnUnknownBatchOrItemIsNamed(t *testing.T) {
	u := begin(t)
	u.create(40, "")
	for _, line := range []string{"show", "items", "report", "start", "pause", "resume", "cancel", "retry", "attempts --row 1", "rewind --to a", "merge --into a", "delete --yes"} {
		refused := u.run(2, append(strings.Fields(line), "nope", "--json")...).says("nope")
		refused.json().has(fields{"error.code": "not_found"})
	}
	u.run(2, "attempts", "b", "--row", "41").says("41")
	u.run(2, "attempts", "b", "--item-key", "ffffffffff").says("ffffffffff")
	u.run(2, "items", "b", "--state", "faild").says("failed")
	u.run(2, "items", "b", "--limit", "-1")
}

func TestCompletionOffersBatchIDs(t *testing.T) {
	u := begin(t)
	u.create(1, "")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		u.run(0, "completion", shell).prints("tranche")
	}
	u.run(0, "__complete", "show", "").prints("b\tready")
	u.run(2, "completion", "csh")
}

func TestAFileOfTheWrongKindPointsToTheRightCommand(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.write("job.yaml", labelJob)
	u.run(2, "run", "job.yaml").says("-f job.yaml")
	u.run(2, "import", "job.yaml").says("-f job.yaml")
	u.run(2, "dry-run", "rows.csv").says("--dry-run")
}
