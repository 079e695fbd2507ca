package workspace

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/problem"
)

// MergeResult says what became of each item's branch.
type MergeResult struct {
	Into      string     `json:"into"`
	Merged    []string   `json:"merged"`
	Conflicts []Conflict `json:"conflicts"`
	// Missing are branches that have been deleted.
	Missing []string `json:"missing,omitempty"`
}

// Conflict is a branch that was left out, with the files that clash.
type Conflict struct {
	Row    int64    `json:"row"`
	Branch string   `json:"branch"`
	Files  []string `json:"files"`
}

// Merge merges the rows' branches, in the order given, without any checkout. A
// new branch into starts at initial_revision. One that exists only gains commits,
// all at once, and a branch that it has already counts as merged.
func Merge(ctx context.Context, o Options, into string, rows iter.Seq2[int64, error]) (MergeResult, error) {
	if o.Repo == nil {
		return MergeResult{}, problem.New(problem.Usage, "batch %s has no repo, and so no branches to merge", o.BatchID)
	}
	m := merger{Options: o, result: MergeResult{Into: into, Merged: []string{}, Conflicts: []Conflict{}}}
	if err := m.run(ctx, rows); err != nil {
		return MergeResult{}, problem.Default(problem.Store, err)
	}
	return m.result, nil
}

type merger struct {
	Options
	git    git
	tip    string
	result MergeResult
}

func (m *merger) run(ctx context.Context, rows iter.Seq2[int64, error]) error {
	repo, err := Resolve(ctx, *m.Repo)
	if err != nil {
		return err
	}
	if m.git, err = (git{dir: repo.Dir}).withoutDrivers(ctx); err != nil {
		return err
	}
	if err := m.checkTarget(ctx); err != nil {
		return err
	}
	target := heads + m.result.Into
	before, err := m.git.commitOf(ctx, target)
	if err != nil {
		return err
	}
	if m.tip = before; before == "" {
		m.tip = repo.InitialRevision
	}
	for row, err := range rows {
		if err != nil {
			return err
		}
		if err := m.add(ctx, row); err != nil {
			return err
		}
	}
	if m.tip == before {
		return nil
	}
	if err := m.git.checkNotCheckedOut(ctx, m.result.Into); err != nil {
		return err
	}
	// With the old value given, this fails if anyone else has moved the branch.
	return m.git.run(ctx, "update-ref", "-m", "tranche: merge", target, m.tip, before)
}

func (m *merger) checkTarget(ctx context.Context) error {
	into := m.result.Into
	if strings.HasPrefix(into, "-") || into == "HEAD" || into == "@" || m.git.run(ctx, "check-ref-format", heads+into) != nil {
		return problem.New(problem.Usage, "git allows no branch named %q; use letters, digits, hyphens and slashes", into)
	}
	if strings.HasPrefix(into, m.branchStem()) {
		return problem.New(problem.Usage, "%s is named like the branch of an item; merge into another", into)
	}
	if m.git.run(ctx, "symbolic-ref", "--quiet", heads+into) == nil {
		return problem.New(problem.Usage, "%s is an alias of another branch; merge into a new one", into)
	}
	return nil
}

func (m *merger) add(ctx context.Context, row int64) error {
	branch := Branch(m.Options, row)
	head, err := m.git.commitOf(ctx, heads+branch)
	if err != nil {
		return err
	}
	if head == "" {
		m.result.Missing = append(m.result.Missing, branch)
		return nil
	}
	if err := m.git.run(ctx, "merge-base", "--is-ancestor", head, m.tip); !saidNo(err) {
		m.result.Merged = append(m.result.Merged, branch)
		return err
	}
	// The merged tree comes first, and then the files in conflict.
	out, err := m.git.list(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", m.tip, head)
	if saidNo(err) && len(out) > 0 {
		m.result.Conflicts = append(m.result.Conflicts, Conflict{row, branch, slices.Compact(out[1:])})
		return nil
	}
	if err != nil {
		return err
	}
	if m.tip, err = m.git.commitTree(ctx, out[0], "Merge branch '"+branch+"'", m.tip, head); err != nil {
		return cmp.Or(m.git.checkIdentity(ctx), err)
	}
	m.result.Merged = append(m.result.Merged, branch)
	return nil
}
