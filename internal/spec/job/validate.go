package job

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
)

var batchIDForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// Validate returns the first fault that shows without the data and the
// configuration. It does not ask for a dataset, a prompt or a model.
func (j *Job) Validate() error {
	return problem.Default(problem.InvalidJob, cmp.Or(
		refuse(j.BatchID != "" && (!batchIDForm.MatchString(j.BatchID) || strings.Contains(j.BatchID, "..")), "batch_id",
			`%q cannot name a batch; use up to 100 letters, digits, dots, hyphens and underscores, starting with a letter or digit, and no ".."`,
			text.Clip(j.BatchID, 120)),
		refuse(strings.HasPrefix(j.BatchID, VersionPrefix), "batch_id", "cannot start with %s, as the ids of dataset versions do; choose another", VersionPrefix),
		refuse(j.Dataset != nil && j.DatasetVersionID != "", "dataset", "cannot be given together with dataset_version_id; keep one of them"),
		refuse(j.Workspace != nil && j.Repo != nil, "repo", "cannot be given together with workspace; keep one of them"),
		document.Under("dataset", j.Dataset.Validate()),
		document.Under("workspace", j.Workspace.Validate()),
		document.Under("repo", j.Repo.validate()),
		j.validateAsk(),
		j.validateSteps(),
		j.validateCascade(),
		j.validateApprovals(),
		j.Settings.Validate(),
	))
}

// refuse returns a fault of the field at path if wrong is set.
func refuse(wrong bool, path, format string, args ...any) error {
	if !wrong {
		return nil
	}
	return document.Faultf(path, format, args...)
}

func oneOf(path, value string, choices ...string) error {
	return refuse(!slices.Contains(choices, value), path, "%q is not known; %s", text.Clip(value, 60), text.Suggest(value, choices))
}

func within[N int | int64 | float64](path string, value *N, least, most N) error {
	if value == nil || *value >= least && *value <= most {
		return nil
	}
	show := func(n N) string {
		if n == N(int64(n)) {
			return text.Number(int64(n))
		}
		return strconv.FormatFloat(float64(n), 'g', -1, 64)
	}
	return document.Faultf(path, "must be from %s to %s, not %s", show(least), show(most), show(*value))
}

// Validate checks the range of every setting that is set.
func (s Settings) Validate() error {
	const year = 365 * 24 * 3600
	return problem.Default(problem.InvalidJob, cmp.Or(
		within("concurrency", s.Concurrency, 1, 10_000),
		within("partition_size", s.PartitionSize, 1, 1_000_000),
		within("timeout_seconds", s.TimeoutSeconds, 0.001, year),
		within("max_retries", s.MaxRetries, 0, 1000),
		within("max_output_tokens", s.MaxOutputTokens, 1, 10_000_000),
		within("max_turns", s.MaxTurns, 1, 100_000),
		document.Under("item_budget", s.ItemBudget.Validate()),
		document.Under("global_budget", s.GlobalBudget.Validate()),
		document.Under("item_forecast", s.ItemForecast.Validate()),
		document.Under("price", s.Price.validate()),
		oneOf("delivery", valueOr(s.Delivery, DeliverLive), DeliverLive, DeliverFlex, DeliverBatch),
		document.Under("deadline", s.validateDeadline()),
	))
}

// Validate refuses a limit below zero, or too large to count.
func (b Budget) Validate() error {
	const maxValue = 1e17
	return cmp.Or(
		within("tokens", b.Tokens, 0, maxValue),
		within("model_calls", b.ModelCalls, 0, maxValue),
		within("active_seconds", b.ActiveSeconds, 0, maxValue),
		refuse(b.CostUSD != nil && *b.CostUSD < 0, "cost_usd", "cannot be negative"),
	)
}

// Validate checks the options that need no look at the data. d may be nil.
func (d *Dataset) Validate() error {
	if d == nil {
		return nil
	}
	if err := d.validateDocuments(); err != nil {
		return err
	}
	for _, column := range slices.Sorted(maps.Keys(d.SchemaOverride)) {
		kind := d.SchemaOverride[column]
		if err := oneOf("schema_override."+column, kind, "string", "integer", "number", "boolean", "json"); err != nil {
			return err
		}
	}
	return cmp.Or(
		refuse(d.HeaderRow < 0, "header_row", "must be 1 or more, not %d", d.HeaderRow),
		refuse(d.Limit < 0, "limit", "must be 1 or more, not %d", d.Limit),
		refuse(d.Query != "" && d.Table != "", "table", "cannot stand beside query; give one of them"),
	)
}

// Validate checks a workspace, which may be nil.
func (w *Workspace) Validate() error {
	if w == nil {
		return nil
	}
	return cmp.Or(
		refuse(w.SourceRoot == "", "source_root", "is missing; name the folder to work in"),
		oneOf("init_mode", cmp.Or(w.InitMode, Bind), Bind, Copy),
		document.Under("env", ValidateEnv(w.Env)),
	)
}

// ValidateEnv refuses variables that no process can be given.
func ValidateEnv(env map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(env[name], "\x00") {
			return errors.New(`a variable needs a name without "=", and can hold no NUL; write each as "NAME: value"`)
		}
	}
	return nil
}

// notInBranchName matches what git refuses in the first part of a branch's name.
var notInBranchName = regexp.MustCompile(`^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|/\.|@\{|\.lock(/|$)`)

func (r *Repo) validate() error {
	if r == nil {
		return nil
	}
	for i, env := range r.WorktreeEnvs {
		if err := ValidateEnv(env); err != nil {
			return document.Under(document.Index("worktree_envs", i), err)
		}
	}
	return cmp.Or(
		refuse(r.Dir == "", "dir", "is missing; name the repository's folder"),
		refuse(strings.HasPrefix(r.InitialRevision, "-"), "initial_revision", "cannot start with a hyphen; name a branch, a tag or a commit"),
		refuse(r.WorkingSubdir != "" && !filepath.IsLocal(r.WorkingSubdir), "working_subdir", "must be a relative path inside the repository"),
		refuse(notInBranchName.MatchString(r.WorktreeBranchPrefix), "worktree_branch_prefix",
			"git allows no branch named %q; use letters, digits, hyphens and slashes", text.Clip(r.WorktreeBranchPrefix, 60)),
	)
}

func (a *Ask) validateAsk() error {
	if a.OutputSchema != nil {
		if _, err := schema.Compile(a.OutputSchema); err != nil {
			return document.Under("output_schema", err)
		}
	}
	blank := func(entry string) bool { return strings.TrimSpace(entry) == "" }
	const emptyEntry = "has an empty entry; remove it"
	return cmp.Or(
		document.Under("params", ValidateParams(a.Params)),
		refuse(slices.ContainsFunc(a.CachedPrompts, blank), "cached_prompts", emptyEntry),
		refuse(slices.ContainsFunc(a.Attachments, blank), "attachments", emptyEntry),
		refuse(slices.ContainsFunc(a.AllowedTools, blank), "allowed_tools", emptyEntry),
		within("pack", new(cmp.Or(a.Pack, 1)), 1, MaxPack),
		within("votes", new(cmp.Or(a.Votes, 1)), 1, MaxVotes),
		refuse(a.Votes > 1 && a.Confidence, "confidence", "cannot be given together with votes, whose share is the confidence; keep one of them"),
	)
}

// validateApprovals refuses an approval that has no effect, as its writer expects one.
func (d *Definition) validateApprovals() error {
	anywhere := slices.Clone(d.AllowedTools)
	for _, step := range d.allSteps {
		anywhere = append(anywhere, step.AllowedTools...)
	}
	check := func(approved []string) error {
		for i, tool := range approved {
			if !slices.ContainsFunc(anywhere, func(allowed string) bool { return overlap(allowed, tool) }) {
				return document.Faultf(document.Index("approved_tools", i),
					"%q is approved but not allowed; add it to allowed_tools (--tool) as well, or remove the approval", text.Clip(tool, 80))
			}
		}
		return nil
	}
	for path, step := range d.allSteps {
		if err := check(step.ApprovedTools); err != nil {
			return document.Under(path, err)
		}
	}
	return check(d.ApprovedTools)
}

// overlap says whether two names cover one tool, as "server" and "server.tool" do.
func overlap(a, b string) bool {
	return strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".")
}
