package compat

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/dev/testenv"
)

// TestOldStoresOpenAndFinish goes on with the half-finished store of each
// released format. testdata/stores/README.md says what they hold.
func TestOldStoresOpenAndFinish(t *testing.T) {
	stores, _ := filepath.Glob("testdata/stores/*.gz")
	if len(stores) == 0 {
		t.Fatal("there are no stores")
	}
	for _, packed := range stores {
		t.Run(filepath.Base(packed), func(t *testing.T) {
			folder := t.TempDir()
			if err := os.CopyFS(folder, os.DirFS("testdata/stores/project")); err != nil {
				t.Fatal(err)
			}
			store := unpack(t, packed, folder)
			ask := func(status int, line, path string) string {
				return gjson.GetBytes(tranche(t, folder, status, append(strings.Fields(line), "--json", "--store", store)...), path).Raw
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

func TestOldAnswersAreReused(t *testing.T) {
	for _, packed := range []string{"format-1.db.gz", "format-1.postgres.sql.gz"} {
		t.Run(packed, func(t *testing.T) {
			folder := t.TempDir()
			if err := os.CopyFS(folder, os.DirFS("testdata/stores/project")); err != nil {
				t.Fatal(err)
			}
			store := unpack(t, filepath.Join("testdata/stores/answers", packed), folder)
			var calls atomic.Int64
			origin := fake.Chat(t, func(fake.Request) fake.Answer {
				calls.Add(1)
				return fake.Answer{Text: `{"label":"new"}`}
			})
			proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Host = strings.TrimPrefix(origin, "http://")
			}})
			defer proxy.Close()
			command := exec.Command(testenv.Binary(t), "run", "steps.csv", "-p", "{text}", "--schema", "label", "-m", "openai/m", "--batch-id", "other", "--json", "--store", store)
			// A provider's address is part of a reuse key, so the fake stands behind a fixed one.
			command.Dir, command.Env = folder, append(environment(folder), "OPENAI_API_KEY=key", "OPENAI_BASE_URL=http://provider.test/v1", "HTTP_PROXY="+proxy.URL)
			output, err := command.Output()
			if counts := gjson.GetBytes(output, "counts.[succeeded,reused]").Raw; err != nil || counts != "[4,3]" || calls.Load() != 1 {
				t.Errorf("after %d calls, want 1, the run ended with %v:\n%s", calls.Load(), err, output)
			}
		})
	}
}

// unpack returns the location of a store that holds what was packed: a SQLite file, or a dump of Postgres.
func unpack(t *testing.T, from, folder string) (store string) {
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
	if err != nil {
		t.Fatal(err)
	}
	if strings.HasSuffix(from, ".db.gz") {
		store = filepath.Join(folder, ".tranche")
		if err := errors.Join(os.Mkdir(store, 0o700), os.WriteFile(filepath.Join(store, "tranche.db"), data, 0o600)); err != nil {
			t.Fatal(err)
		}
		return store
	}
	store = testenv.Postgres(t).NewDatabase(t)
	conn, err := pgx.Connect(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), string(data)); err != nil {
		t.Fatal(err)
	}
	return store
}
