# Another agent program does each chore, in a worktree of its own. tranche gives it
# the chore, checks its work, sends it back with the error, and commits. Put this file
# and chores.csv in a repository's top folder, and name a program that reads its
# instructions from standard input:
#
#   AGENT='PROGRAM ARGUMENTS' tranche run -f job.yaml
#   tranche merge chores --into tidied
#
# The program gets none of the providers' keys, so it must have a sign-in of its own.
# What it spends is outside tranche's budgets; only its time is limited here.
batch_id: chores
dataset: {source: chores.csv, identity_field: id}
repo: {dir: ., worktree_branch_prefix: chore/, worktree_envs: [{}, {}]}
timeout_seconds: 1800
item_budget: {active_seconds: 3600}
steps:
  - name: work
    run: printf '%s\n' "$ROW_chore" "${ROW_last_error:-}" | ${AGENT:?name the agent program in AGENT}
    save_as: report
  - name: verify
    run: git add --all && git diff --cached --check && test -n "$(git status --porcelain)"
    on_error: {rewind_to: work, max: 2}
  - name: commit
    commit: "%{chore}\n\n%{report}"
