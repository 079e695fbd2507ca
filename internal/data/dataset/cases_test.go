package dataset

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/job"
)

type expectation struct {
	Rows     []map[string]any `json:"rows"`
	Mentions []string         `json:"error_mentions"`
}

func decodeExactly(t *testing.T, data []byte, into any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		t.Fatal(err)
	}
}

// eachCase runs the files of an outside folder that have a NAME.expected.json.
func eachCase(t *testing.T, folder string, run func(t *testing.T, path string, want expectation)) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Data(t, folder), "*"))
	if len(paths) == 0 {
		t.Fatalf("%s is empty", folder)
	}
	for _, path := range paths {
		if strings.HasSuffix(path, ".expected.json") {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(strings.TrimSuffix(path, filepath.Ext(path)) + ".expected.json")
			if err != nil {
				t.Fatal(err)
			}
			var want expectation
			decodeExactly(t, data, &want)
			run(t, path, want)
		})
	}
}

func (want expectation) check(t *testing.T, path string, staged *Staged, err error) {
	t.Helper()
	if (err != nil) != (want.Mentions != nil) {
		t.Fatalf("error %v, want one that mentions %q", err, want.Mentions)
	}
	if err != nil {
		message := strings.ToLower(strings.ReplaceAll(err.Error(), path, ""))
		for _, word := range want.Mentions {
			if !strings.Contains(message, strings.ToLower(word)) {
				t.Errorf("error %q does not mention %q", err, word)
			}
		}
		return
	}
	rows := drain(t, staged)
	got := make([]map[string]any, len(rows))
	for i, row := range rows {
		decodeExactly(t, row.Data, &got[i])
	}
	if !reflect.DeepEqual(got, want.Rows) {
		t.Errorf("rows %.500q, want %.500q", got, want.Rows)
	}
}

func TestOutsideTables(t *testing.T) {
	for _, folder := range []string{"cases/inputs", "cases/more-inputs", "data/csv-spectrum"} {
		eachCase(t, folder, func(t *testing.T, path string, want expectation) {
			// What the prompt names must not change the answer.
			// Twin columns are the exception: they are refused only if it names one.
			hints := [][]string{{"text"}}
			if !slices.Contains(want.Mentions, "duplicate") {
				hints = append(hints, nil)
			}
			if len(want.Rows) > 0 {
				for name := range want.Rows[0] {
					if _, twin := want.Rows[0][name+"_2"]; !twin {
						hints = append(hints, []string{name})
					}
				}
			}
			for _, names := range hints {
				opts := naming(names...)
				opts.Source = path
				staged, err := Stage(t.Context(), opts)
				want.check(t, path, staged, err)
			}
		})
	}
}

func TestOutsidePromptLists(t *testing.T) {
	eachCase(t, "cases/prompt-lists", func(t *testing.T, path string, want expectation) {
		var staged *Staged
		prompts, err := ReadPrompts(path)
		if err == nil {
			staged, err = StagePrompts(t.Context(), prompts)
		}
		want.check(t, path, staged, err)
	})
}

func TestOutsideTimeSpans(t *testing.T) {
	for name, want := range map[string][]string{"period_duration.parquet": {`"month":"2025-01"`, `"wait":"PT1H"`}, "interval.parquet": {`:"P3D"`}} {
		_, rows := mustStage(t, with(job.Dataset{Source: testenv.Data(t, "cases/parquet/"+name)}))
		for _, part := range want {
			if !strings.Contains(dataOf(rows), part) {
				t.Errorf("%s gives %s, without %s", name, dataOf(rows), part)
			}
		}
	}
}
