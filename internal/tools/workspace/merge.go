package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// MergeResult says what became of each item's branch.
type MergeResult struct {
	Into      string     `json:"into"`
	Merged    []string   `json:"merged"`
	Conflicts []Conflict `json:"conflicts"`
	// Missing are branches that have been deleted.
	Missing []string `json:"missing"`
	// Empty are branches on which nothing was committed.
	Empty []string `json:"empty"`
}

// Conflict is a branch that was left out, with the files that clash.
type Conflict struct {
	Row    int64    `json:"row"`
	Branch string   `json:"branch"`
	Files  []string `json:"files"`
}

// Merge creates the branch into at initial_revision, and merges the rows'
// branches into it in the order given, without any checkout. It refuses a branch
// that it did not make. One that it made is rebuilt from the rows as they are
// now, unless someone has committed to it since, in which case it is added to.
func Merge(ctx context.Context, o Options, into string, rows iter.Seq2[int64, error]) (MergeResult, error) {
	if o.Repo == nil {
		return MergeResult{}, problem.New(problem.Usage, "batch %s has no repo, and so no branches to merge", o.BatchID)
	}
	if err := checkVersion(ctx, oldestMergingGit); err != nil {
		return MergeResult{}, problem.New(problem.Usage, "cannot merge: %w", err)
	}
	m := merger{Options: o, result: MergeResult{Into: into, Merged: []string{}, Conflicts: []Conflict{}, Missing: []string{}, Empty: []string{}}}
	if err := m.run(ctx, rows); err != nil {
		return MergeResult{}, storeFault(err)
	}
	return m.result, nil
}

type merger struct {
	Options
	git        git
	start, tip string
	// earlier has the last merge's commits by their parents. Using them again
	// leaves the branch where it is when nothing has changed.
	earlier map[string]string
	result  MergeResult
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
	rebuilt, err := m.begin(ctx, repo.InitialRevision, before)
	if err != nil {
		return err
	}
	for row, err := range rows {
		if err != nil {
			return err
		}
		if err := m.add(ctx, row); err != nil {
			return err
		}
	}
	if !rebuilt {
		if err := m.checkNoneDiscarded(ctx, before); err != nil {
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
	updates := fmt.Sprintf("update %s\x00%s\x00%s\x00", target, m.tip, cmp.Or(before, strings.Repeat("0", len(m.tip))))
	if rebuilt {
		updates = fmt.Sprintf("update %s\x00%s\x00\x00", m.marker(), m.tip) + updates
	}
	_, err = m.git.feed(ctx, updates, "update-ref", "-m", "tranche: merge", "-z", "--stdin")
	return err
}

// marker is the private ref that says where Merge last rebuilt the branch.
func (m *merger) marker() string {
	return fmt.Sprintf("%smerge-%x", m.privateRefs(), sha256.Sum256([]byte(m.result.Into)))
}

// begin picks the commit to merge onto, given where the branch is now.
func (m *merger) begin(ctx context.Context, start, before string) (rebuilt bool, err error) {
	if m.start, m.tip = start, start; before == "" {
		return true, nil
	}
	made, err := m.git.commitOf(ctx, m.marker())
	if err != nil {
		return false, err
	}
	if made == "" || m.git.run(ctx, "merge-base", "--is-ancestor", made, before) != nil {
		return false, problem.New(problem.Usage,
			"there is a branch %s already, which this batch's merge did not make; name a new branch", m.result.Into)
	}
	if made != before {
		m.tip = before
		return false, nil
	}
	commits, err := m.git.line(ctx, "rev-list", "--first-parent", "--parents", start+".."+before, "--")
	m.earlier = map[string]string{}
	for line := range strings.SplitSeq(commits, "\n") {
		commit, parents, _ := strings.Cut(line, " ")
		m.earlier[parents] = commit
	}
	return true, err
}

// checkNoneDiscarded refuses to add to a branch that holds work which an item has since redone, or failed.
func (m *merger) checkNoneDiscarded(ctx context.Context, before string) error {
	merges, err := m.git.line(ctx, "log", "--first-parent", "--merges", "--format=%P %s", m.start+".."+before, "--")
	var discarded []string
	for line := range strings.SplitSeq(merges, "\n") {
		parents, rest, found := strings.Cut(line, " Merge branch '"+m.branchStem())
		row, _, _ := strings.Cut(rest, "'")
		branch := m.branchStem() + row
		if !found || slices.Contains(m.result.Missing, branch) {
			continue
		}
		if !slices.Contains(m.result.Merged, branch) || m.git.run(ctx, "merge-base", "--is-ancestor", strings.Fields(parents)[1], heads+branch) != nil {
			discarded = append(discarded, branch)
		}
	}
	if discarded == nil {
		return err
	}
	return problem.New(problem.Usage, "branch %s has commits of yours on top of work that has since been redone or has failed (%s); "+
		"merge into a new branch, and cherry-pick yours onto that", m.result.Into, text.List(discarded, 5))
}

func (m *merger) checkTarget(ctx context.Context) error {
	into := m.result.Into
	if strings.HasPrefix(into, "-") || into == "HEAD" || into == "@" || m.git.run(ctx, "check-ref-format", heads+into) != nil {
		return problem.New(problem.Usage, "git allows no branch named %q; use letters, digits, hyphens and slashes", into)
	}
	if strings.HasPrefix(into, m.branchStem()) {
		return problem.New(problem.Usage, "%s is named like the branch of an item; merge into another", into)
	}
	if parent := m.git.branchAbove(ctx, into); parent != "" {
		return problem.New(problem.Usage, "git cannot make %s while there is a branch %s; name another branch", into, parent)
	}
	if below, _ := m.git.line(ctx, "for-each-ref", "--count=1", "--format=%(refname:short)", heads+into+"/"); below != "" {
		return problem.New(problem.Usage, "git cannot make %s while there is a branch %s; name another branch", into, below)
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
	if head == m.start {
		m.result.Empty = append(m.result.Empty, branch)
		return nil
	}
	if commit, ok := m.earlier[m.tip+" "+head]; ok {
		m.tip, m.result.Merged = commit, append(m.result.Merged, branch)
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
