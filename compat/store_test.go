package compat

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// TestOldStoresOpenAndFinish goes on with the half-finished store of each
// released format. testdata/stores/README.md says what they hold.
func TestOldStoresOpenAndFinish(t *testing.T) {
	stores, _ := filepath.Glob("testdata/stores/*.db.gz")
	if len(stores) == 0 {
		t.Fatal("there are no stores")
	}
	for _, packed := range stores {
		t.Run(filepath.Base(packed), func(t *testing.T) {
			folder := t.TempDir()
			if err := os.CopyFS(folder, os.DirFS("testdata/stores/project")); err != nil {
				t.Fatal(err)
			}
			unpack(t, packed, filepath.Join(folder, ".tranche", "tranche.db"))
			ask := func(status int, line, path string) string {
				return gjson.GetBytes(tranche(t, folder, status, append(strings.Fields(line), "--json")...), path).Raw
			}
			const progress = "[batch_id,state,counts.succeeded,counts.failed,usage.model_calls]"
			for _, c := range []struct {
				status           int
				line, path, want string
			}{
				{0, "check", "ok", "true"},
				{0, "list", "#." + progress, `[["steps","paused",2,0,5],["b-81e5de6348","paused",3,1,3]]`},
				{0, "attempts steps --row 3", "#.[step,state]", `[["sort","succeeded"],["judge","succeeded"],["reply","unfinished"]]`},
				// The same lines find the same batches, and pay only for what is left.
				{1, "run -f table.yaml --skip-invalid --budget 100calls", progress, `["b-81e5de6348","completed",6,1,6]`},
				{0, "run -f steps.yaml --budget 100calls", progress, `["steps","completed",4,0,8]`},
				{0, "items b-81e5de6348", "#.[id,state]", `[["a","succeeded"],["b","succeeded"],[null,"failed"],["c","succeeded"],["d","succeeded"],["e","succeeded"],["f","succeeded"]]`},
				{0, "items b-81e5de6348 --limit 2", "1.[item_key,input.text]", `["125e3c11b79407c68d200b16e5f387c0f25c9030d783e8c17fb78520a45c3ac4","Zoë said \"no\"\nand left"]`},
				{0, "rewind steps --to reply", "counts.pending", "4"},
				{0, "resume steps --wait", progress, `["steps","completed",4,0,12]`},
				{0, "report steps", "project_usage.model_calls", "18"},
				{0, "check", "ok", "true"},
			} {
				if got := ask(c.status, c.line, c.path); got != c.want {
					t.Fatalf("%s gave %s, want %s", c.line, got, c.want)
				}
			}
		})
	}
}

func unpack(t *testing.T, from, to string) {
	t.Helper()
	packed, err := os.Open(from)
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	reader, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o700)
	}
	if err == nil {
		err = os.WriteFile(to, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}
