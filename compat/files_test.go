package compat

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestJobFilesKeepTheirFields(t *testing.T) {
	keeps(t, "job.txt", fieldsOf("", reflect.TypeFor[job.Job]()))
}

func TestTheConfigurationKeepsItsFields(t *testing.T) {
	keeps(t, "config.txt", fieldsOf("", reflect.TypeFor[config.Config]()))
}

// fieldsOf lists the path and the type of each value that a file can give.
func fieldsOf(path string, kind reflect.Type) (fields []string) {
	leaf := func(name string) []string { return []string{path + " " + name} }
	switch kind {
	case reflect.TypeFor[json.RawMessage]():
		return leaf("any")
	case reflect.TypeFor[price.USD](), reflect.TypeFor[float64]():
		return leaf("number")
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		return leaf("integer")
	}
	switch kind.Kind() {
	case reflect.Pointer:
		return fieldsOf(path, kind.Elem())
	case reflect.Slice:
		return fieldsOf(path+"[]", kind.Elem())
	case reflect.Map:
		return fieldsOf(path+".*", kind.Elem())
	case reflect.Struct:
		for _, field := range document.Fields(kind) {
			fields = append(fields, fieldsOf(path+"."+field.Name, field.Type)...)
		}
		for alias, name := range job.FieldAliases()[kind] {
			fields = append(fields, path+"."+alias+" = "+name)
		}
		return fields
	}
	return leaf(kind.Kind().String())
}
