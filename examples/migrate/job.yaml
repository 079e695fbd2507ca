# The migration of main.go, as a job file. Put it in the repository's top folder,
# beside a files.csv with the one column "path", and name a model:
#
#   tranche run -f job.yaml -m PROVIDER/MODEL
#   tranche merge ioutil --into migrated
batch_id: ioutil
dataset: {source: files.csv, identity_field: path}
repo: {dir: ., worktree_branch_prefix: migrate/, worktree_envs: [{}, {}, {}, {}]}
item_budget: {tokens: 500000}
cached_prompts:
  - |
    The code is moving off the deprecated package io/ioutil. Each of its functions has
    a successor in io or os. Behaviour must stay as it is, and no other change is wanted.
steps:
  - name: edit
    prompt_template: |
      Migrate the file {path}.
      If an earlier try was sent back, this is why: {last_error} {feedback}
    allowed_tools: [read_file, grep, edit_file]
    output_schema: summary
  - name: test
    run: go test ./...
    on_error: {rewind_to: edit, max: 3}
  - name: review
    prompt_template: "Review this migration: {git_diff}"
    output_schema: "approved: bool, feedback"
  - name: verdict
    check: approved
    on_error: {rewind_to: edit, max: 3}
  - name: commit
    commit: "Migrate %{path}\n\n%{summary}"
