package job

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/tranche/tranche/model"
)

func planned(t *testing.T, source string) *Plan {
	t.Helper()
	return &Plan{Kind: Table, Definition: parsed(t, source).Definition, Models: map[string]ResolvedModel{
		"":         {Name: "openai/m"},
		"openai/m": {Name: "openai/m"},
		"strong":   {Name: "anthropic/big", Params: model.Params{Temperature: new(0.5)}},
	}}
}

// A fingerprint that changes makes every stored batch start again, at full price.
func TestGoldenFingerprints(t *testing.T) {
	pipeline := planned(t, `
model: strong
params: {extra: {top_k: 3}}
cached_prompts: [guide]
attachments: [scan]
cross_row_memory: true
repo: {dir: /r, initial_revision: abc, working_subdir: app, worktree_branch_prefix: fix, worktrees_root_dir: /t, worktree_envs: [{}]}
steps:
  - {name: a, prompt_template: p, allowed_tools: [shell, grep], approved_tools: [shell], save_as: s}
  - {name: b, run: r, when: w, sandbox: true}
  - {name: c, check: k, on_error: {rewind_to: a, max: 2}}
on_failure: [{name: d, commit: m}]`)
	pipeline.AttachmentDigest = "d1"
	const shared = `"model":"anthropic/big","params":{"temperature":0.5,"extra":{"top_k":3}},"cached_prompts":["guide"],`
	for _, c := range []struct {
		plan           *Plan
		encoding, want string
	}{
		{
			planned(t, "system_prompt: é\nprompt_template: '<{text}>'\noutput_schema: label\nparams: {reasoning_effort: low}\n"+
				"workspace: {dir: /w, init_mode: copy, env: {B: 2, A: 1}}"),
			`{"kind":"table","dataset":"dsv_1","model":"openai/m","params":{"reasoning_effort":"low"},"system_prompt":"é",` +
				`"prompt_template":"\u003c{text}\u003e","output_schema":` + labelSchema +
				`,"workspace":{"source_root":"/w","init_mode":"copy","env":{"A":"1","B":"2"}}}`,
			"e7da99519c10b06041fd4ea29353d5b7126354b94fd600bfd713e2b97d974cd4",
		},
		{
			pipeline,
			`{"kind":"table","dataset":"dsv_1","attached_files":"d1",` + shared + `"attachments":["scan"],"steps":[{"name":"a",` + shared +
				`"prompt_template":"p","attachments":["scan"],"allowed_tools":["grep","shell"],"approved_tools":["shell"],"save_as":"s"},` +
				`{"name":"b","run":"r","when":"w","sandbox":true},{"name":"c","check":"k","on_error":{"rewind_to":"a","max":2}}],` +
				`"on_failure":[{"name":"d","commit":"m"}],"cross_row_memory":true,` +
				`"repo":{"dir":"/r","initial_revision":"abc","working_subdir":"app","worktree_branch_prefix":"fix"}}`,
			"205c3440186fe50743e2c797abdb67954ed8b3a0075682b1e0570d98e36b8425",
		},
	} {
		if got := fmt.Sprintf("%x", sha256.Sum256([]byte("tranche batch 1\n"+c.encoding))); got != c.want {
			t.Errorf("the encoding written here hashes to %s", got)
		}
		if got := c.plan.Fingerprint("dsv_1"); got != c.want {
			t.Errorf("got %s, from\n%s\nwant\n%s", got, c.plan.identity("dsv_1").JSON(), c.encoding)
		}
	}
}

func TestOnlyWhatShapesAnswersChangesAFingerprint(t *testing.T) {
	for _, c := range []struct {
		a, b   string
		differ []string
	}{
		{"title: a\nbatch_id: a", "concurrency: 9\nmax_output_tokens: 9\nglobal_budget: {tokens: 9}", nil},
		{"title: a", "model: openai/m\nallowed_tools: []\ncached_prompts: []\nattachments: []\ncross_row_memory: false", nil},
		{"output_schema: label", "output_schema: " + labelSchema, nil},
		{"allowed_tools: [a, b]", "allowed_tools: [b, a]", nil},
		{"params: {extra: {a: 1, b: 2}}", "params: {extra: {b: 2, a: 1}}", nil},
		{"model: strong", "model: strong\nparams: {temperature: 0.50}", nil},
		{"workspace: {dir: w}", "workspace: {source_root: w, init_mode: bind, keep_copy: true, copy_root: c}", nil},
		{"repo: {dir: r}", "repo: {dir: r, worktrees_root_dir: t, worktree_envs: [{}, {}]}", nil},
		{"title: a", "model: strong", []string{"model", "params"}},
		{"title: a", "params: {temperature: 0}", []string{"params"}},
		{"prompt_template: a\nsystem_prompt: s", "prompt_template: b", []string{"prompt_template", "system_prompt"}},
		{"output_schema: a, b", "output_schema: b, a", []string{"output_schema"}},
		{"repo: {dir: r, initial_revision: a}", "repo: {dir: r, initial_revision: b}", []string{"repo"}},
		{"steps: [{name: a, run: x}]", "steps: [{name: a, run: y}]", []string{"steps"}},
	} {
		a, b := planned(t, c.a), planned(t, c.b)
		b.RunFolder, b.AttachmentRoot, b.Fresh = "elsewhere", "elsewhere", true
		got := a.Differences("v", b, "v")
		if !slices.Equal(got, c.differ) || (a.Fingerprint("v") == b.Fingerprint("v")) != (c.differ == nil) {
			t.Errorf("%q and %q differ in %v, want %v", c.a, c.b, got, c.differ)
		}
		var stored Plan
		if err := json.Unmarshal([]byte(encoded(t, b)), &stored); err != nil || stored.Fingerprint("v") != b.Fingerprint("v") {
			t.Errorf("%q has another fingerprint once stored (%v)", c.b, err)
		}
	}
	plan := planned(t, "title: a")
	if got := plan.Differences("v1", plan, "v2"); !slices.Equal(got, []string{"dataset"}) {
		t.Errorf("two dataset versions differ in %v", got)
	}
}

func TestStepsInheritFromTheJob(t *testing.T) {
	j := parsed(t, `
model: small
system_prompt: s
params: {temperature: 1, extra: {a: 1, b: 1}}
allowed_tools: [shell]
steps:
  - {name: a, prompt_template: p}
  - {name: b, run: r}
on_failure:
  - {name: c, prompt_template: q, model: strong, params: {extra: {b: 2}}, allowed_tools: [grep]}`)
	const want = `[{"model":"small","params":{"temperature":1,"extra":{"a":1,"b":1}},"system_prompt":"s","prompt_template":"p","allowed_tools":["shell"]},` +
		`{"model":"strong","params":{"temperature":1,"extra":{"a":1,"b":2}},"system_prompt":"s","prompt_template":"q","allowed_tools":["grep"]}]`
	if got := encoded(t, j.Asks()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
