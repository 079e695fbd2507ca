package workspace

import (
	"path/filepath"
	"strconv"

	"github.com/tranche/tranche/internal/confine"
)

// WorktreeDir is the folder in which steps run in one worktree, while the pool is open.
func WorktreeDir(o Options, slot int) string {
	return filepath.Join(confine.Real(filepath.Join(o.home(), o.treeStem()+strconv.Itoa(slot))), o.Repo.WorkingSubdir)
}
