//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// document is JSON that tranche wrote or sent.
type document struct {
	t *testing.T
	gjson.Result
}

// fields maps gjson paths to values.
type fields map[string]any

// list stands for a JSON array.
type list []any

// has checks that each path is there, with the same value and JSON type.
func (d document) has(want fields) (ok bool) {
	d.t.Helper()
	ok = true
	for path, value := range want {
		encoded, err := json.Marshal(value)
		if got := d.Get(path); err != nil || !got.Exists() || !reflect.DeepEqual(got.Value(), gjson.ParseBytes(encoded).Value()) {
			d.t.Errorf("%s is %.1000s, want %s", path, got.Raw, encoded)
			ok = false
		}
	}
	if !ok {
		d.t.Logf("in %.1500s", d.Get("@ugly").Raw)
	}
	return ok
}

// holds checks that each path has a value other than null or "".
func (d document) holds(paths ...string) {
	d.t.Helper()
	for _, path := range paths {
		if d.Get(path).String() == "" {
			d.t.Errorf("%s is empty in %.1500s", path, d.Get("@ugly").Raw)
		}
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.4000s, want %.4000s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func atMost[T int | int64 | float64](t testing.TB, what string, got, most T) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %v, want at most %v", what, got, most)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q should not be in: %q", part, text[max(at-200, 0):min(at+200, len(text))])
		}
	}
}
