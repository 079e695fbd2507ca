package job

import "testing"

func TestRefusedJobs(t *testing.T) {
	for source, want := range map[string]string{
		"batch_id: ../x":  `batch_id: "../x" cannot name a batch`,
		"batch_id: dsv_1": "cannot start with dsv_",
		"batch_id: a..b":  "cannot name a batch",
		"dataset: a.csv\ndataset_version_id: dsv_1":      "together with dataset_version_id",
		"dataset: {schema_override: {n: intger}}":        `dataset.schema_override.n: "intger" is not known; did you mean "integer"?`,
		"dataset: {header_row: -1}":                      "dataset.header_row: must be 1 or more",
		"workspace: {dir: a}\nrepo: {dir: b}":            "line 2: repo: cannot be given together with workspace",
		"workspace: {init_mode: copy}":                   "workspace.source_root: is missing",
		"workspace: {dir: a, init_mode: cpy}":            `did you mean "copy"?`,
		"workspace: {dir: a, env: {A=B: c}}":             "workspace.env: a variable needs a name",
		"repo: {initial_revision: main}":                 "repo.dir: is missing",
		"repo: {dir: a, initial_revision: --help}":       "cannot start with a hyphen",
		"repo: {dir: a, working_subdir: ../b}":           "inside the repository",
		"repo: {dir: a, worktree_branch_prefix: a b}":    `git allows no branch named "a b"`,
		"repo: {dir: a, worktree_envs: [{}, {'': x}]}":   "repo.worktree_envs[1]: a variable",
		"concurrency: 0":                                 "concurrency: must be from 1 to 10,000, not 0",
		"timeout_seconds: 0":                             "must be from 0.001 to",
		"max_output_tokens: 0":                           "max_output_tokens: must be from 1",
		"item_budget: {tokens: -5}":                      "item_budget.tokens: must be from 0",
		"global_budget: {cost_usd: -5}":                  "global_budget.cost_usd:",
		"global_budget: {cost_usd: 5usd}":                "without quotes, commas or a unit",
		"delivery: bacth":                                `did you mean "batch"?`,
		"deadline: 6":                                    "is not a deadline",
		"deadline: 0s":                                   "is not a deadline",
		"deadline: tomorrow":                             "is not a deadline",
		"cached_prompts: [' ']":                          "has an empty entry",
		"allowed_tools: [grep]\napproved_tools: [shell]": `line 2: approved_tools[0]: "shell" is approved but not allowed`,
		"allowed_tools: [db.a]\napproved_tools: [db.ab]": "approved but not allowed",
		"params: {temperature: 3}":                       "params.temperature: must be from 0 to 2",
		"params: {extra: {model: x}}":                    "params.extra.model: extra cannot set the model",
		"params: {extra: {Messages: []}}":                "cannot set the messages",
		"params: {extra: {tool_choice: x}}":              "cannot set tools",
		"params: {extra: {n: 2}}":                        "the number of answers",
		"params: {extra: {stream: true}}":                "how the reply is delivered",
		"params: {extra: {text: {format: x}}}":           "the response format",
		"params: {extra: {options.num_predict: 9}}":      "the output cap",
		"params: {extra: {generationConfig: null}}":      "must be a mapping",

		"params: {extra: {generationConfig: {maxOutputTokens: 9}}}": "params.extra.generationConfig.maxOutputTokens: extra cannot set the output cap",
	} {
		_, err := Parse("job.yaml", []byte(source), "")
		wantRefusal(t, source, err, want)
	}
}

func TestRefusedPipelines(t *testing.T) {
	const first = "steps:\n- {name: edit, run: x}\n"
	for rest, want := range map[string]string{
		"- {name: edit, run: y}":                  `line 3: steps[1].name: "edit" is already the name of steps[0]`,
		"on_failure:\n- {name: edit, run: y}":     `line 4: on_failure[0].name: "edit" is already`,
		"- {run: y}":                              "steps[1].name: is missing",
		"- {name: b}":                             `step "b" does nothing`,
		"- {name: b, run: ' '}":                   "steps[1].run: is blank",
		"- {name: b, run: y, check: ok}":          `step "b" has run and check`,
		"- {name: b, run: y, model: m}":           "steps[1].model: does not apply to a run step",
		"- {name: b, check: ok, save_as: c}":      "does not apply to a check step",
		"- {name: b, commit: done}":               "needs a repository",
		"- {name: b, run: y, save_as: git_diff}":  "git_diff is set by tranche",
		"- name: b\n  check: label = 1":           "line 4: steps[1].check: in `label = 1`",
		"- name: b\n  run: y\n  when: '{ok}'":     "without braces",
		"- {name: b, check: 'shout(a)'}":          `there is no function "shout"`,
		"- {name: b, run: y, on_error: {max: 1}}": "rewind_to: is missing",
		"prompt_template: x":                      "prompt_template: cannot be given together with steps",
		"output_schema: label":                    "output_schema: cannot be given together with steps",

		"- {name: b, prompt_template: y, sandbox: true}":                             "does not apply to a prompt step",
		"- {name: b, prompt_template: y, approved_tools: [shell]}":                   "steps[1].approved_tools[0]",
		"- {name: b, prompt_template: y, output_schema: {type: array}}":              "has no fields to add to the record",
		"- {name: b, run: y, on_error: {rewind_to: edit}}":                           "on_error.max: must be 1 or more",
		"- name: b\n  run: y\n  on_error:\n    max: 1\n    rewind_to: eidt":          `line 7: steps[1].on_error.rewind_to: there is no step "eidt"; did you mean "edit"?`,
		"- {name: b, run: y, on_error: {rewind_to: c, max: 1}}\n- {name: c, run: z}": `"c" is a later step`,
		"on_failure: [{name: b, run: y, on_error: {rewind_to: edit, max: 1}}]":       "run once and cannot rewind",
	} {
		_, err := Parse("job.yaml", []byte(first+rest), "")
		wantRefusal(t, rest, err, want)
	}
	_, err := Parse("job.yaml", []byte("prompt_template: x\non_failure: [{name: a, run: x}]"), "")
	wantRefusal(t, "on_failure alone", err, "on_failure: needs steps")
}

func TestAcceptedJobs(t *testing.T) {
	for _, source := range []string{
		"allowed_tools: [tracker]\napproved_tools: [tracker.search]",
		"allowed_tools: [tracker.search]\napproved_tools: [tracker]",
		"approved_tools: [shell]\nsteps: [{name: a, prompt_template: x, allowed_tools: [shell]}]",
		"steps: [{name: a, run: x, sandbox: true, save_as: b, when: not b, on_error: {rewind_to: a, max: 1}}]",
		"steps: [{name: a, prompt_template: x, output_schema: {type: array}, save_as: b}]",
		"params: {extra: {top_p: 0.9, metadata: {model: mine}, reasoning: {max_tokens: 99}, generationConfig: {topK: 3}}}",
		"repo: {dir: ., worktree_branch_prefix: team/fix-1, worktree_envs: [{}, {PORT: 8001}]}",
		"global_budget: {cost_usd: 0}\ndelivery: batch\ndeadline: 1h30m",
	} {
		if _, err := Parse("job.yaml", []byte(source), ""); err != nil {
			t.Errorf("%q gave %v", source, err)
		}
	}
}
