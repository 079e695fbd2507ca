//go:build linux

package e2e

import (
	"bytes"
	"context"
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// patience bounds every wait. It only ends a test that has hung.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	if os.Getenv(mcpRole) != "" {
		_ = trackerServer().Run(context.Background(), &mcp.StdioTransport{}) // It ends when tranche hangs up.
		return
	}
	// The tests mostly wait, so more of them run at once than there are cores. -parallel overrides this.
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

// user has a folder, a home and an account with a provider, all of them new.
type user struct {
	*testing.T
	dir, home string
	env       []string
	provider  *provider
}

// begin marks the test as parallel and gives it a user.
func begin(t *testing.T) *user {
	t.Parallel()
	return newUser(t)
}

func newUser(t *testing.T) *user {
	root := t.TempDir()
	u := &user{T: t, dir: filepath.Join(root, "work"), home: filepath.Join(root, "home"), provider: newProvider(t)}
	u.must(os.Mkdir(u.dir, 0o755))
	u.must(os.Mkdir(filepath.Join(root, "tmp"), 0o755))
	u.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + u.home, "TMPDIR=" + filepath.Join(root, "tmp"), "TERM=xterm", "GIT_CONFIG_NOSYSTEM=1",
		"OPENAI_BASE_URL=" + u.provider.url, "OPENAI_API_KEY=" + vendorKey, "FAKE_KEY=" + profileKey,
		// A request meant for any other host lands at the provider, which fails the test.
		"HTTP_PROXY=" + u.provider.origin, "HTTPS_PROXY=" + u.provider.origin,
	}
	u.configure("")
	return u
}

func (u *user) configuration() string { return filepath.Join(u.home, ".config/tranche/tranche.yaml") }

// configure writes the user's own configuration, which ends in its profiles and then more.
// A token in costs a millionth of a dollar and a token out five, and the strong model ten times that.
func (u *user) configure(more string) {
	u.write(u.configuration(), fmt.Sprintf(`model: fake
profiles:
  fake: {provider: openai, model: small, base_url: %[1]q, api_key_env: FAKE_KEY, price: {input: 1, output: 5, cache_read: 0.1}}
  strong: {provider: openai, model: large, base_url: %[1]q, api_key_env: FAKE_KEY, price: {input: 10, output: 50}}
`, u.provider.url)+more)
}

func (u *user) setenv(entries ...string) { u.env = append(u.env, entries...) }

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.dir, name)
}

func (u *user) write(name, content string) {
	u.Helper()
	u.must(os.MkdirAll(filepath.Dir(u.path(name)), 0o755))
	u.must(os.WriteFile(u.path(name), []byte(content), 0o644))
}

func (u *user) read(name string) string {
	u.Helper()
	content, err := os.ReadFile(u.path(name))
	u.must(err)
	return string(content)
}

func (u *user) glob(pattern string) []string {
	u.Helper()
	paths, err := filepath.Glob(u.path(pattern))
	u.must(err)
	return paths
}

// only returns the one path that matches.
func (u *user) only(pattern string) string {
	u.Helper()
	paths := u.glob(pattern)
	if len(paths) != 1 {
		u.Fatalf("%s matches %q, want one path", pattern, paths)
	}
	return paths[0]
}

func (u *user) absent(patterns ...string) {
	u.Helper()
	for _, pattern := range patterns {
		if paths := u.glob(pattern); len(paths) > 0 {
			u.Errorf("there should be no %q", paths)
		}
	}
}

// table writes rows.csv, whose row N has the id rN and the text tN.
func (u *user) table(rows int) {
	var content strings.Builder
	content.WriteString("id,text\n")
	for row := 1; row <= rows; row++ {
		fmt.Fprintf(&content, "r%d,t%[1]d\n", row)
	}
	u.write("rows.csv", content.String())
}

// label is the line that runs batch b, in which the provider labels each row with its own text.
func label(more ...string) []string {
	return slices.Concat([]string{"run", "rows.csv", "-p", "%{text}", "--schema", "label", "--batch-id", "b"}, more)
}

// labelJob is the job file of the same batch.
const labelJob = "batch_id: b\ndataset: rows.csv\nprompt_template: '%{text}'\noutput_schema: label\n"

// create stores batch b over a new table.
func (u *user) create(rows int, moreOfJob string) {
	u.Helper()
	u.table(rows)
	u.write("job.yaml", labelJob+moreOfJob)
	u.run(0, "create", "job.yaml")
}

func (u *user) show() document {
	u.Helper()
	return u.json(0, "show", "b")
}

func (u *user) items() document {
	u.Helper()
	return u.json(0, "items", "b")
}

// document wraps JSON text for checking.
func (u *user) document(text string) document {
	u.Helper()
	if !gjson.Valid(text) {
		u.Fatalf("this is not one JSON value:\n%.3000s", text)
	}
	return document{u.T, gjson.Parse(text)}
}

// lines reads JSON Lines as an array.
func (u *user) lines(text string) document {
	u.Helper()
	return u.document("[" + strings.ReplaceAll(strings.TrimSpace(text), "\n", ",") + "]")
}

func (u *user) csv(name string) [][]string {
	u.Helper()
	records, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix([]byte(u.read(name)), []byte("\ufeff")))).ReadAll()
	u.must(err)
	return records
}

func (u *user) writeCSV(name string, records [][]string) {
	u.Helper()
	var content strings.Builder
	u.must(csv.NewWriter(&content).WriteAll(records))
	u.write(name, content.String())
}

// allLabelled checks that the items are the table's rows, in order, each with its own answer.
func (u *user) allLabelled(items document, rows int) {
	u.Helper()
	items.has(fields{"#": rows})
	for i, item := range items.Array() {
		if text := fmt.Sprint("t", i+1); !(document{u.T, item}).has(fields{"row": i + 1, "state": "succeeded", "input.text": text, "output.label": text}) {
			return
		}
	}
}

// booksAgree compares a batch's usage with what the provider has billed.
func (u *user) booksAgree(batch document) {
	u.Helper()
	bill := u.provider.bill()
	batch.has(fields{"usage.model_calls": bill.calls, "usage.input_tokens": bill.input, "usage.output_tokens": bill.output, "usage.tokens": bill.input + bill.output})
}

// sent checks how many requests the provider has had.
func (u *user) sent(want int) {
	u.Helper()
	equal(u, "requests", len(u.provider.requests()), want)
}

func (u *user) until(what string, done func() bool) {
	u.Helper()
	for since, pause := time.Now(), 2*time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Since(since) > patience {
			u.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

func (u *user) untilState(id, state string) {
	u.Helper()
	u.until(id+" is "+state, func() bool { return u.json(0, "show", id).Get("state").Str == state })
}

// size reads a proof's size from the environment.
func size(t *testing.T, variable string, usual int) int {
	if os.Getenv(variable) == "" {
		return usual
	}
	n, err := strconv.Atoi(os.Getenv(variable))
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return n
}
