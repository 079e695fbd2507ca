package tranche_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func TestTheLibraryImportsNoProviderSDK(t *testing.T) {
	t.Parallel()
	imports, err := exec.Command(testenv.Program(t, "go"), "list", "-deps", ".", "./model/modeltest").Output()
	must(t, err)
	if !strings.Contains(string(imports), "/internal/run/engine\n") {
		t.Fatalf("these are not the library's imports:\n%s", imports)
	}
	sdk := regexp.MustCompile(`(?m)^(github\.com/(anthropics|aws|openai)/|cloud\.google\.com/|google\.golang\.org/(genai|api)|.*/tranche/model/(anthropic|bedrock|gemini|openai)).*`)
	same(t, "the providers' packages", sdk.FindAllString(string(imports), 5), nil)
}

func TestTheAPINamesNoInternalPackage(t *testing.T) {
	t.Parallel()
	names, err := filepath.Glob("*.go")
	must(t, err)
	files, checked := token.NewFileSet(), 0
	for _, name := range names {
		file, err := parser.ParseFile(files, name, nil, 0)
		must(t, err)
		internal := map[string]bool{}
		for _, imported := range file.Imports {
			where := strings.Trim(imported.Path.Value, `"`)
			internal[path.Base(where)] = strings.Contains(where, "/internal/")
		}
		if strings.HasSuffix(name, "_test.go") || !ast.FileExports(file) {
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.BlockStmt:
				return false
			case *ast.SelectorExpr:
				checked++
				if from, ok := node.X.(*ast.Ident); ok && internal[from.Name] {
					t.Errorf("%s: %s.%s is internal", files.Position(node.Pos()), from.Name, node.Sel.Name)
				}
			}
			return true
		})
	}
	if checked == 0 {
		t.Error("no declaration was checked")
	}
}
