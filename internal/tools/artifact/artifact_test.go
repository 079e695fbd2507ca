package artifact

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

func TestAnItemThatFailsAfterARewindKeepsNoAnswer(t *testing.T) {
	run := Folder(t.TempDir()).Run(1)
	if err := run.Finish(&job.Item{State: job.ItemSucceeded, Output: json.RawMessage(`"yes"`)}, nil, Metadata{}); err != nil {
		t.Fatal(err)
	}
	if !run.Has("agent_outputs/answer.md", []byte("yes\n")) {
		t.Fatalf("there is no answer among %v", run.Files())
	}
	if err := run.Finish(&job.Item{State: job.ItemFailed}, nil, Metadata{}); err != nil {
		t.Fatal(err)
	}
	if slices.Contains(run.Files(), run.Path("agent_outputs/answer.md")) {
		t.Error("the earlier answer is still there")
	}
}

func TestARunFolderIsItsOwnersAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	folder := Folder(filepath.Join(t.TempDir(), "batch"))
	run := folder.Run(1)
	none := func(func(*job.Item, error) bool) {}
	if err := errors.Join(run.Begin(), run.Finish(&job.Item{}, nil, Metadata{}), folder.Summarize("b", job.Completed, false, none)); err != nil {
		t.Fatal(err)
	}
	for _, path := range append(run.Files(), string(folder), run.Outputs(), filepath.Join(string(folder), summaryFile)) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is open to others, or: %v", path, err)
		}
	}
}

func TestACheckpointReadsOnlyFilesThatWereWritten(t *testing.T) {
	run := Folder(t.TempDir()).Run(1)
	const name = "agent_outputs/note.txt"
	old, unsettled := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for _, c := range []struct {
		what, content string
		written       time.Time
		all, found    bool
	}{
		{"a new file", "one", old, false, true},
		{"the same size and time", "two", old, false, false},
		{"those at the item's end", "two", old, true, true},
		{"another size", "three", old, false, true},
		{"another time", "seven", unsettled, false, true},
		{"a second write within the clock's tick", "eight", unsettled, false, true},
		{"the same content", "eight", old, false, false},
	} {
		if err := errors.Join(writeFile(run.Path(name), []byte(c.content)), os.Chtimes(run.Path(name), c.written, c.written)); err != nil {
			t.Fatal(err)
		}
		if changed, err := run.Changed(c.all); err != nil || (string(changed[name]) == c.content) != c.found {
			t.Errorf("with %s, the changes are %q (%v)", c.what, changed, err)
		}
	}
}
