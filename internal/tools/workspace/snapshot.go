package workspace

import (
	"maps"
	"slices"
)

// baseline is a stored tree that items start from. Its files are never changed.
type baseline struct {
	id    string
	files tree
}

// snapshot is stored as its difference from a baseline, so that its size follows
// what the item changed and not the size of the source.
type snapshot struct {
	Baseline string
	Changed  tree
	Removed  []string
	Git      gitState
}

// gitState is a worktree's commit and its index, as a tree.
type gitState struct{ Head, Index string }

func (o objects) saveBaseline(files tree) (baseline, error) {
	id, err := o.save(files)
	return baseline{id, files}, err
}

func (o objects) saveSnapshot(base baseline, files tree, state gitState) (string, error) {
	s := snapshot{Baseline: base.id, Changed: tree{}, Git: state}
	for _, path := range differing(base.files, files) {
		if e, ok := files[path]; ok {
			s.Changed[path] = e
		} else {
			s.Removed = append(s.Removed, path)
		}
	}
	return o.save(s)
}

// loadSnapshot returns the snapshot's own baseline, which is not the current one
// if the source changed between two runs. The id "" stands for a clean start.
func (o objects) loadSnapshot(id string, current baseline) (base baseline, files tree, state gitState, err error) {
	if id == "" {
		return current, current.files, state, nil
	}
	var s snapshot
	if err := o.load(id, &s); err != nil {
		return base, nil, state, err
	}
	if base = current; s.Baseline != current.id {
		base = baseline{id: s.Baseline}
		if err := o.load(base.id, &base.files); err != nil {
			return base, nil, state, err
		}
	}
	files = tree{}
	maps.Copy(files, base.files)
	maps.Copy(files, s.Changed)
	for _, path := range s.Removed {
		delete(files, path)
	}
	return base, files, s.Git, nil
}

// differing lists in order the paths that are not the same in both trees.
func differing(before, after tree) []string {
	var paths []string
	for path, e := range after {
		if old, ok := before[path]; !ok || !old.same(e) {
			paths = append(paths, path)
		}
	}
	for path := range before {
		if _, ok := after[path]; !ok {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
