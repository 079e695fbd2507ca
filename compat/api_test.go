// Package compat holds what every later release must keep: the public Go API,
// the commands and their flags, the shapes of JSON, and stores.
//
// After adding to any of them, record the addition with:
//
//	go test ./compat -update
package compat

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "record additions in the golden files")

// keeps fails if anything in a golden file is gone, or if anything new is not in it yet.
// Updating only ever adds, so that no removal slips through.
func keeps(t *testing.T, name string, present []string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	golden, err := os.ReadFile(path)
	if err != nil && !*update {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(golden), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Errorf("this has been released, and must stay: %s", line)
		}
	}
	for _, line := range present {
		if !slices.Contains(promised, line) && !*update {
			t.Errorf("if this is to be kept for good, record it with -update: %s", line)
		}
	}
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(append(promised, present...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestGoAPI(t *testing.T) {
	var features []string
	for _, pattern := range []string{"../*.go", "../model/*.go", "../model/*/*.go"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, declaration := range file.Decls {
				for _, feature := range exported(declaration) {
					features = append(features, file.Name.Name+": "+feature)
				}
			}
		}
	}
	keeps(t, "api.txt", features)
}

func exported(declaration ast.Decl) (features []string) {
	if function, ok := declaration.(*ast.FuncDecl); ok {
		receiver := ""
		if function.Recv != nil {
			receiver = types.ExprString(function.Recv.List[0].Type) + "."
		}
		if function.Name.IsExported() && (receiver == "" || ast.IsExported(strings.TrimPrefix(receiver, "*"))) {
			features = append(features, "func "+receiver+function.Name.Name+signature(function.Type))
		}
		return features
	}
	general := declaration.(*ast.GenDecl)
	for _, spec := range general.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			if spec.Name.IsExported() {
				features = append(features, typeFeatures(spec)...)
			}
		case *ast.ValueSpec:
			for i, name := range spec.Names {
				feature := general.Tok.String() + " " + name.Name
				if spec.Type != nil {
					feature += " " + types.ExprString(spec.Type)
				}
				if general.Tok == token.CONST && i < len(spec.Values) {
					feature += " = " + types.ExprString(spec.Values[i])
				}
				if name.IsExported() {
					features = append(features, feature)
				}
			}
		}
	}
	return features
}

func typeFeatures(spec *ast.TypeSpec) []string {
	name := "type " + spec.Name.Name + typeList("[%s]", spec.TypeParams)
	structure, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		// An interface is one feature, since adding a method breaks those who implement it.
		return []string{name + " " + types.ExprString(spec.Type)}
	}
	features := []string{name + " struct"}
	for _, field := range structure.Fields.List {
		kind := types.ExprString(field.Type)
		if field.Names == nil && ast.IsExported(strings.TrimPrefix(kind, "*")) {
			features = append(features, name+" embeds "+kind)
		}
		for _, member := range field.Names {
			if member.IsExported() {
				features = append(features, name+" has "+member.Name+" "+kind)
			}
		}
	}
	return features
}

func signature(function *ast.FuncType) string {
	return typeList("[%s]", function.TypeParams) + typeList("(%s)", function.Params) + typeList(" (%s)", function.Results)
}

// typeList leaves out the names of parameters, which callers do not depend on.
func typeList(format string, fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var kinds []string
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			kinds = append(kinds, types.ExprString(field.Type))
		}
	}
	return fmt.Sprintf(format, strings.Join(kinds, ", "))
}
