package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/job"
)

// A page that keeps its header gives rows of NULLs, where one that loses it is an error at once.
func TestNoDamagedPageBlocksARestore(t *testing.T) {
	t.Parallel()
	const page = 4096
	f := newFixture(t, testenv.MemoryFolder)
	f.finished(Succeeded, job.Refused)
	f.running(3, job.Settings{}).send(1)
	backup, database := filepath.Join(testenv.MemoryFolder(t), "backup.db"), filepath.Join(f.location, databaseFile)
	f.must(f.Backup(f.ctx, backup))
	f.must(f.Close())
	sound, err := os.ReadFile(database)
	f.must(err)
	for start := 0; start < len(sound); start += page {
		for _, kept := range []int{0, page / 2, page - 20} {
			damaged, folder := slices.Clone(sound), testenv.MemoryFolder(t)
			clear(damaged[start+kept : start+page])
			f.must(os.WriteFile(filepath.Join(folder, databaseFile), damaged, 0o600))
			if _, err := Restore(f.ctx, folder, backup); err != nil {
				t.Errorf("with page %d zeroed from byte %d: %v", start/page+1, kept, err)
				continue
			}
			restored := newFixture(t, func(testing.TB) string { return folder })
			restored.sound()
			restored.equal("the batches", restored.rowsIn("batches"), 2)
		}
	}
}
