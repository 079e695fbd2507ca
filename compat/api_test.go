package compat

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestGoAPI(t *testing.T) {
	var features []string
	// Listing the root folder here would rerun these tests after any edit to the README.
	paths, err := exec.Command("go", "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}`, "..", "../model/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range strings.FieldsFunc(string(paths), func(r rune) bool { return r == '\n' }) {
		if strings.Contains(filepath.ToSlash(path), "/model/internal/") {
			continue
		}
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
