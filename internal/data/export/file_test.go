package export

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func overwrite(path string, f Format, t Table) error {
	_, err := File(path, f, t, nil)
	return err
}

// oldFile returns the path of the only file in a folder.
func oldFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func filesBeside(path string) int {
	entries, _ := os.ReadDir(filepath.Dir(path))
	return len(entries) - 1
}

// endingWith calls last after a table's items, and yields its error.
func endingWith(t Table, last func() error) Table {
	items := t.Items
	t.Items = func(yield func(*job.Item, error) bool) {
		items(yield)
		if err := last(); err != nil {
			yield(nil, err)
		}
	}
	return t
}

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	for _, name := range Formats() {
		t.Run(name, func(t *testing.T) {
			path, f, large := oldFile(t), Format(name), generated(2000, "note")
			err := overwrite(path, f, endingWith(large, func() error { return problem.New(problem.Store, "the store went away") }))
			wantError(t, err, problem.Store, "the store went away")
			if contentOf(t, path) != "old" || filesBeside(path) != 0 {
				t.Fatalf("a failed export changed the file, or left %d beside it", filesBeside(path))
			}
			err = overwrite(path, f, endingWith(large, func() error {
				if contentOf(t, path) != "old" {
					return errors.New("the file changed before the last item")
				}
				return nil
			}))
			if err != nil || contentOf(t, path) != written(t, f, large) {
				t.Errorf("the file is not the export: %v", err)
			}
		})
	}
}

func TestAnExportLeavesAnotherAtWorkAlone(t *testing.T) {
	path, outer := oldFile(t), generated(2000, "note")
	err := overwrite(path, JSONL, endingWith(outer, func() error { return overwrite(path, JSONL, sample()) }))
	if err != nil || contentOf(t, path) != written(t, JSONL, outer) || filesBeside(path) != 0 {
		t.Errorf("the later export to finish did not win cleanly: %v", err)
	}
}

func TestDraftsOfKilledExportsAreCleared(t *testing.T) {
	path := oldFile(t)
	name := filepath.Join(filepath.Dir(path), draftPrefix(path)+"x.tmp")
	if err := errors.Join(os.WriteFile(name, []byte("half"), 0o600), overwrite(path, CSV, sample())); err != nil || filesBeside(path) != 0 {
		t.Errorf("%d files are left: %v", filesBeside(path), err)
	}
}

func TestCheck(t *testing.T) {
	path := oldFile(t)
	dir := filepath.Dir(path)
	wantError(t, Check(dir, CSV, 1), problem.Output, "it is a folder")
	wantError(t, Check(filepath.Join(dir, strings.Repeat("n", 300)), CSV, 1), problem.Output, "cannot write")
	if err := errors.Join(Check(path, CSV, 1), Check(filepath.Join(dir, "a", "b", "out.csv"), CSV, 1), Check(path+".new", ParquetReady, 1)); err != nil || contentOf(t, path) != "old" || filesBeside(path) != 0 {
		t.Errorf("checking changed the folder, or failed: %v", err)
	}
}

// fullDisk takes some bytes and then no more.
type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, errors.New("no space left")
	}
	return len(p), nil
}

func TestTheLastByteFailing(t *testing.T) {
	for _, name := range Formats() {
		disk := &fullDisk{len(written(t, Format(name), sample())) - 1}
		wantError(t, Write(disk, Format(name), sample()), problem.Output, "no space left")
	}
}
