package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// unrunnable lists the shell blocks that are only parsed, by their page and first words.
var unrunnable = []struct{ page, start, reason string }{
	{"../README.md", "go test", "it runs this test"},
	{"../CONTRIBUTING.md", "go test", "it runs this test"},
	{"../CONTRIBUTING.md", "npm install", "it downloads packages"},
	{"../CONTRIBUTING.md", "goreleaser", "it compiles for six systems"},
	{"guides/python.md", "pip install", "the Python package has tests of its own, which run the page's Python"},
	{"reference/performance.md", "go test", "the benchmarks take hours"},
}

// preparations give a reader what a page takes for granted.
var preparations = map[string]func(*reader){
	"../README.md":           func(r *reader) { r.must(os.CopyFS(filepath.Join(r.dir, "examples"), os.DirFS("../examples"))) },
	"reference/api.md":       needs("curl", "jq"),
	"guides/code-changes.md": needs("git"),
	"guides/sql-and-cron.md": needs("sqlite3"),
	"reference/tools.md":     needs("bwrap"),
	"guides/cluster.md": func(r *reader) {
		r.swaps = append(r.swaps, "postgres://tranche@db.example.com/tranche", "'"+testenv.Postgres(r).NewDatabase(r)+"'")
	},
	"reference/openai-batch-api.md": func(r *reader) {
		needs("node", "jq")(r)
		r.env = append(r.env, "PACKAGE="+testenv.Named(r, "TRANCHE_TEST_OPENAI", "the folder of npm's openai package"))
		r.swaps = append(r.swaps, "npm install openai", `mkdir node_modules && ln -s "$PACKAGE" node_modules/openai`)
	},
}

func needs(programs ...string) func(*reader) {
	return func(r *reader) {
		for _, program := range programs {
			testenv.Program(r, program)
		}
	}
}

// results are the tables that a page leaves behind, with how many of their rows have succeeded.
var results = map[string]struct {
	file string
	rows int
}{
	"../README.md":                  {"labelled.csv", 12},
	"tutorial.md":                   {"labelled.csv", 7},
	"guides/labels.md":              {"labelled.csv", 2},
	"guides/documents.md":           {"summaries.csv", 2},
	"reference/api.md":              {"labelled.csv", 2},
	"reference/commands.md":         {"labelled.csv", 3},
	"guides/delivery.md":            {"labelled.csv", 3},
	"reference/exports.md":          {"labelled.csv", 3},
	"reference/job-files.md":        {"labelled.csv", 3},
	"reference/openai-batch-api.md": {"answers.csv", 1},
}

var (
	exportLine = regexp.MustCompile(`(?m)^export .*\n`)
	hostLine   = regexp.MustCompile(`(?m)^tranche (serve|worker)\b( .*)?\n\z`)
	command    = regexp.MustCompile(`(?m)^(?:\w+=\S+ )*(tranche (?:[^\n'"|&>#]|'[^']*'|"[^"]*")*)`)
)

func runs(page string, b block) bool {
	for _, listed := range unrunnable {
		if listed.page == page && strings.HasPrefix(b.text, listed.start) {
			return false
		}
	}
	return b.language == "sh"
}

func TestEachPageWorksInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	for _, page := range pages() {
		content := read(t, page)
		if !slices.ContainsFunc(blocks(content), func(b block) bool { return runs(page, b) }) {
			continue
		}
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			r := newReader(t)
			if prepare := preparations[page]; prepare != nil {
				prepare(r)
			}
			for section := range strings.SplitSeq(content, "\n## ") {
				r.follow(page, section)
			}
			if want, ok := results[page]; ok {
				if got := strings.Count(read(t, filepath.Join(r.dir, want.file)), ",succeeded,"); got != want.rows {
					t.Errorf("%d rows of %s succeeded, want %d", got, want.file, want.rows)
				}
			}
			if failed := gjson.Get(r.run("tranche list --json"), "#(counts.failed>0)#").Raw; failed != "[]" {
				t.Errorf("rows failed in %s", failed)
			}
		})
	}
}

// follow saves a section's files and types its commands. Its variables and hosts last until its end.
func (r *reader) follow(page, section string) {
	exports := ""
	for _, b := range blocks(section) {
		host := hostLine.FindStringSubmatch(b.text)
		switch {
		case b.file != "":
			r.write(b.file, b.text)
			continue
		case !runs(page, b):
			continue
		case host != nil:
			stop := r.host(exports+b.text, host[1])
			defer stop()
		default:
			r.run(exports + b.text)
		}
		exports += strings.Join(exportLine.FindAllString(b.text, -1), "")
	}
}

func TestCommandsThatAreNotRunStillParse(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	var lines []string
	for _, page := range pages() {
		for _, b := range blocks(read(t, page)) {
			if b.language == "sh" && !runs(page, b) {
				r.run("set -n\n" + b.text)
				lines = append(lines, strings.ReplaceAll(b.text, "\\\n", " "))
			}
		}
		for _, span := range codeSpan.FindAllStringSubmatch(prose(t, page), -1) {
			lines = append(lines, span[1])
		}
	}
	var typed []string
	notation := strings.NewReplacer("COMMAND", "run", "[", "", "]", "")
	for _, match := range command.FindAllStringSubmatch(strings.Join(lines, "\n"), -1) {
		typed = append(typed, notation.Replace(match[1]))
	}
	slices.Sort(typed)
	for _, line := range slices.Compact(typed) {
		// Unknown commands and flags are refused before help is shown.
		r.run(line + " --help")
	}
}

func TestEachExcuseIsStillNeeded(t *testing.T) {
	for _, listed := range unrunnable {
		if !strings.Contains(read(t, listed.page), "```sh\n"+listed.start) {
			t.Errorf("%s has no block of %s, which was not run because %s", listed.page, listed.start, listed.reason)
		}
	}
}
