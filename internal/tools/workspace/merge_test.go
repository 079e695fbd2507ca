package workspace

import (
	"errors"
	"iter"
	"testing"
)

func rows(numbers ...int64) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		for _, row := range numbers {
			if !yield(row, nil) {
				return
			}
		}
	}
}

func finish(t *testing.T, pool Pool, row int64, script string) {
	t.Helper()
	space := acquire(t, pool, row, "")
	sh(t, space.Dir, script)
	ok(t, space.Commit(t.Context(), script))
	ok(t, space.Release(t.Context(), true))
}

func TestMergeLeavesOutConflictsAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	o := repoOptions(t, 1)
	dir, pool := o.Repo.Dir, open(t, o)
	for row, script := range []string{"echo 0 > base.txt; echo 0 > 'é x'", "echo 1 > base.txt; echo 1 > 'é x'; touch one", "touch two", ":"} {
		finish(t, pool, int64(row), script)
	}
	sh(t, dir, "touch later; git add .; git commit -qm Later; echo dirty > base.txt")
	before := sh(t, dir, checkoutState)
	merge := func(numbers ...int64) MergeResult { return must(Merge(t.Context(), o, "joined", rows(numbers...))) }
	want := MergeResult{
		Into: "joined", Merged: []string{Branch(o, 0), Branch(o, 2)}, Empty: []string{Branch(o, 3)}, Missing: []string{Branch(o, 9)},
		Conflicts: []Conflict{{1, Branch(o, 1), []string{"base.txt", "é x"}}},
	}
	same(t, "the result", merge(0, 1, 2, 3, 9), want)
	same(t, "the files", sh(t, dir, "git diff --name-only -z main...joined | tr '\\0' ,; git show joined:base.txt"), "base.txt,two,é x,0")
	tip := sh(t, dir, "git rev-parse joined")
	sh(t, dir, "git config user.name Other") // New commits would now have other hashes.
	same(t, "the result again", merge(0, 1, 2, 3, 9), want)
	same(t, "the branch", sh(t, dir, "git config user.name Test; git rev-parse joined"), tip)

	finish(t, pool, 0, "echo redone > base.txt")
	same(t, "conflicts with an earlier version", merge(0, 2).Conflicts, []Conflict{})
	same(t, "the redone file", sh(t, dir, "git show joined:base.txt"), "redone")

	theirs := sh(t, dir, "git branch -f joined $(git commit-tree -m Theirs -p joined 'joined^{tree}'); git rev-parse joined")
	finish(t, pool, 4, "touch four")
	for range 2 {
		merge(0, 2, 4)
		same(t, "the user's commit", sh(t, dir, "git rev-parse joined^"), theirs)
	}
	same(t, "the checkout", sh(t, dir, checkoutState), before)
}

func TestMergeRefusals(t *testing.T) {
	t.Parallel()
	o := repoOptions(t, 1)
	finish(t, open(t, o), 0, "touch new")
	must(Merge(t.Context(), o, "shown", rows()))
	sh(t, o.Repo.Dir, "git branch theirs; git branch a/b; git switch -q shown")
	before := sh(t, o.Repo.Dir, "git for-each-ref")
	for into, words := range map[string]string{
		"main": "did not make", "theirs": "did not make", "shown": "is checked out", Branch(o, 5): "branch of an item",
		"--force": "allows no branch", "a b": "allows no branch", "": "allows no branch", "HEAD": "allows no branch",
		"main/x": "while there is a branch main", "a": "while there is a branch a/b",
	} {
		_, err := Merge(t.Context(), o, into, rows(0))
		refused(t, err, "usage", words)
	}
	_, err := Merge(t.Context(), o, "new", func(yield func(int64, error) bool) { _ = yield(0, nil) && yield(0, errors.New("unreadable")) })
	refused(t, err, "store", "unreadable")
	_, err = Merge(t.Context(), Options{BatchID: "b"}, "new", rows())
	refused(t, err, "usage", "no repo")
	same(t, "refs", sh(t, o.Repo.Dir, "git for-each-ref"), before)
}
