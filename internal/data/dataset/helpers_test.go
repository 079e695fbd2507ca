package dataset

import (
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// reporter is what testing and rapid have in common.
type reporter interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// example is a file, and either its rows or the words of its error.
type example struct {
	name, file, content string
	opts                Options
	// rows has a line of JSON for each row.
	rows string
	// detected and warning are parts of what is said about the file. With no warning given, there must be none.
	detected, warning string
	refusal           []string
}

func runExamples(t *testing.T, file string, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			if e.file == "" {
				e.file = file
			}
			e.opts.Source = writeFile(t, t.TempDir(), e.file, e.content)
			e.check(t)
		})
	}
}

func (e example) check(t *testing.T) {
	t.Helper()
	if e.refusal != nil {
		_, err := Stage(t.Context(), e.opts)
		wantError(t, err, problem.InvalidData, e.refusal...)
		return
	}
	staged, rows := mustStage(t, e.opts)
	if got := dataOf(rows); got != e.rows {
		t.Errorf("rows:\n%s\nwant:\n%s", got, e.rows)
	}
	if !strings.Contains(staged.Detected, e.detected) {
		t.Errorf("detected %q, want %q", staged.Detected, e.detected)
	}
	if got := strings.Trim(fmt.Sprint(staged.Warnings), "[]"); !strings.Contains(got, e.warning) || e.warning == "" && got != "" {
		t.Errorf("warnings %q, want %q", got, e.warning)
	}
}

func writeFile(t reporter, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// piped makes opts read content from standard input.
func piped(content string, opts Options) Options {
	opts.Source, opts.Stdin = "-", strings.NewReader(content)
	return opts
}

func with(d job.Dataset) Options { return Options{Dataset: d} }

func naming(names ...string) Options { return Options{PromptNames: names} }

func mustStage(t reporter, opts Options) (*Staged, []job.Row) {
	t.Helper()
	staged, err := Stage(context.Background(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return staged, drain(t, staged)
}

// drain closes staged and returns its rows, having checked that they agree
// with its counts and its index of keys.
func drain(t reporter, staged *Staged) (rows []job.Row) {
	t.Helper()
	defer staged.Close()
	keys, invalid := map[[32]byte]bool{}, int64(0)
	for row, err := range staged.Rows() {
		if rows = append(rows, row); err != nil || row.Number != int64(len(rows)) || keys[row.Key] {
			t.Fatalf("row %d has number %d, a taken key (%v), or the error %v", len(rows), row.Number, keys[row.Key], err)
		}
		if keys[row.Key] = true; row.Invalid != "" {
			invalid++
		}
	}
	var prefixes []uint64
	for pair, err := range staged.Keys() {
		if err != nil || pair != keyPair(rows[pair.Value-1].Key, int64(pair.Value)) {
			t.Fatalf("key %v is not its row's: %v", pair, err)
		}
		prefixes = append(prefixes, pair.Key)
	}
	if staged.Count != int64(len(rows)) || staged.Invalid != invalid || len(prefixes) != len(rows) || !slices.IsSorted(prefixes) {
		t.Fatalf("%d rows, %d invalid and %d keys, but the counts are %d and %d", len(rows), invalid, len(prefixes), staged.Count, staged.Invalid)
	}
	return rows
}

func dataOf(rows []job.Row) string {
	var all []string
	for _, row := range rows {
		all = append(all, string(row.Data))
	}
	return lines(all...)
}

func lines(all ...string) string { return strings.Join(all, "\n") }

func wantError(t *testing.T, err error, code problem.Code, words ...string) {
	t.Helper()
	if problem.CodeOf(err) != code {
		t.Fatalf("error %v has code %q, want %q", err, problem.CodeOf(err), code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not mention %q", err, word)
		}
	}
}

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content)) // a buffer takes everything
	w.Close()
	return out.String()
}

func encoded(t reporter, e encoding.Encoding, content string) string {
	t.Helper()
	out, err := e.NewEncoder().String(content)
	if err != nil {
		t.Fatal(err)
	}
	return out
}
