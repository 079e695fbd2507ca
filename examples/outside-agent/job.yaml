# Another agent program does each chore, in a worktree of its own. tranche gives it
# the chore, checks its work, sends it back with the error, and commits. Put this file
# and chores.csv in a repository's top folder, and name a program that reads its
# instructions from standard input:
#
#   AGENT='PROGRAM ARGUMENTS' tranche run -f job.yaml
#   tranche merge chores --into tidied
#
# Of the providers' keys, the program gets only those that pass_env names. It may commit
# its work or leave that to the last step.
# What it spends is outside tranche's budgets; only its time is limited here.
batch_id: chores
dataset: {source: chores.csv, identity_field: id}
repo: {dir: ., worktree_branch_prefix: chore/, worktree_envs: [{}, {}]}
timeout_seconds: 1800
item_budget: {active_seconds: 3600}
steps:
  - name: start
    run: git rev-parse HEAD
    save_as: base
  - name: work
    run: printf '%s\n' "$ROW_chore" "${ROW_last_error:-}" | ${AGENT:?name the agent program in AGENT}
    pass_env: [ANTHROPIC_API_KEY]
    save_as: report
  - name: verify
    run: |
      git add --all && git diff --cached --check "$ROW_base" || exit
      if git diff --cached --quiet "$ROW_base"; then echo "Nothing has changed yet."; exit 1; fi
    on_error: {rewind_to: work, max: 2}
  - name: commit
    commit: "%{chore}\n\n%{report}"
