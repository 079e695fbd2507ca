package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/document"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/testenv"
)

// tranche runs the program in a folder, with no key and no configuration but the folder's.
func tranche(t *testing.T, folder string, status int, args ...string) []byte {
	t.Helper()
	command := exec.Command(testenv.Binary(t), args...)
	command.Dir, command.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder, "AppData=" + folder}
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	if command.ProcessState == nil || command.ProcessState.ExitCode() != status {
		t.Fatalf("tranche %s: %v, want status %d\n%s", strings.Join(args, " "), err, status, &complaints)
	}
	return output
}

var (
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`)
	flagInHelp    = regexp.MustCompile(`(?m)^ +(-\w, )?--[\w-]+( [A-Z:]+ )?`)
)

func TestHelpOffersEveryCommandAndFlag(t *testing.T) {
	folder := t.TempDir()
	var offered []string
	for _, command := range commandInHelp.FindAllSubmatch(tranche(t, folder, 0, "--help"), -1) {
		name := string(command[1])
		_, flags, _ := strings.Cut(string(tranche(t, folder, 0, name, "--help")), "\nFlags:")
		for _, flag := range flagInHelp.FindAllString(flags, -1) {
			offered = append(offered, name+" "+strings.TrimSpace(flag))
		}
	}
	keeps(t, "help.txt", offered)
}

func TestJobFilesKeepTheirFields(t *testing.T) {
	var fields []string
	var walk func(path string, kind reflect.Type)
	walk = func(path string, kind reflect.Type) {
		for kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Slice {
			kind = kind.Elem()
		}
		if kind.Kind() != reflect.Struct {
			fields = append(fields, path[1:])
			return
		}
		for _, field := range document.Fields(kind) {
			walk(path+"."+field.Name, field.Type)
		}
	}
	walk("", reflect.TypeFor[job.Job]())
	keeps(t, "job.txt", fields)
}

func TestJSONKeepsItsShapes(t *testing.T) {
	folder := t.TempDir()
	rows := "text,gold\nCharged twice,billing\nIt crashes,bug\nragged\nHello,other\nWrong VAT,billing\n"
	if err := os.WriteFile(filepath.Join(folder, "rows.csv"), []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	const run = "run rows.csv -p {text} --schema label:billing|bug|other -m demo --skip-invalid --budget 1usd --batch-id "
	var shapes []string
	for _, c := range []struct {
		status int
		line   string
	}{
		{0, "init"}, {0, "version"}, {0, "models anthropic"}, {0, "import rows.csv --skip-invalid"}, {0, "datasets"}, {0, "dry-run job.yaml"},
		{0, "create job.yaml --batch-id c"}, {0, "cancel c --reason why"}, {0, "retry c"}, {4, "pause c"},
		{0, run + "pilot --pilot 2"}, {1, run + "b"}, {0, "list"}, {0, "show b"}, {0, "items b"}, {0, "attempts b --row 1"}, {0, "report b"},
		{0, "score b --gold gold"}, {0, "compare b pilot --gold gold"}, {0, "export b out.csv"},
		{0, "backup saved.db"}, {0, "check"}, {0, "delete c --yes"}, {0, "restore saved.db"}, {0, "trust"},
	} {
		args := strings.Fields(c.line)
		var value any
		if err := json.Unmarshal(tranche(t, folder, c.status, append(args, "--json")...), &value); err != nil {
			t.Fatalf("%s: %v", c.line, err)
		}
		shapes = appendShapes(shapes, args[0]+" ", value)
	}
	keeps(t, "json.txt", slices.Compact(slices.Sorted(slices.Values(shapes))))
}

// appendShapes lists the path and the type of each value. A null promises only its path.
func appendShapes(shapes []string, path string, value any) []string {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			shapes = appendShapes(shapes, path+"."+name, member)
		}
	case []any:
		for _, element := range value {
			shapes = appendShapes(shapes, path+"[]", element)
		}
	case nil:
	default:
		return append(shapes, strings.Replace(fmt.Sprintf("%s %T", path, value), "float64", "number", 1))
	}
	return append(shapes, path)
}
