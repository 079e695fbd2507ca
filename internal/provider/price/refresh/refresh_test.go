package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func upstreamOf(t *testing.T, models string) string {
	var providers []string
	for id := range strings.FieldsSeq("openai azure anthropic google aws openrouter groq deepseek openai-decisions typesafe") {
		providers = append(providers, `{"id":"`+id+`","models":[`+models+`]}`)
	}
	path := filepath.Join(t.TempDir(), "data.json")
	if err := os.WriteFile(path, []byte("["+strings.Join(providers, ",")+"]"), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRefresh(t *testing.T) {
	source, folder := upstreamOf(t, `
		{"id":"Tiered","match":{"or":[{"equals":"alias"},{"starts_with":"tiered.1"}]},
			"prices":{"input_mtok":{"base":1,"tiers":[{"start":200000,"price":2}]},"output_mtok":5,"cache_read_mtok":0.1}},
		{"id":"dated","price_comments":"Weekends are off-peak all day.","price_variants":[{"when":{"service_tier":"batch"},"prices":{"input_mtok":1,"output_mtok":1}},
			{"when":{"service_tier":"priority"},"constraint":{"start_date":"2027-01-01"},"prices":{"input_mtok":6,"output_mtok":6}}],"prices":[{"prices":{"input_mtok":1,"output_mtok":1}},
			{"constraint":{"start_time":"01:00:00Z","end_time":"04:00:00Z"},"prices":{"input_mtok":2,"output_mtok":2}},
			{"constraint":{"start_date":"2027-01-01"},"prices":{"input_mtok":3,"output_mtok":3}}]},
		{"id":"embedding","prices":{"input_mtok":1}}, {"id":"unpriced","prices":{}}`), t.TempDir()
	if err := refresh(source, folder, "2026-12-01"); err != nil {
		t.Fatal(err)
	}
	const want = `[
{"model":"tiered","names":["alias"],"patterns":["^tiered\\.1"],"periods":[{"input":1,"output":5,"cache_read":0.1,"cache_write":1,` +
		`"long_above":200000,"long":{"input":2,"output":5,"cache_read":0.1,"cache_write":2}}]},
{"model":"dated","periods":[{"input":2,"output":2,"cache_read":2,"cache_write":2,"off_peak":{"factor":0.5,"peaks":[["01:00","04:00"]],"weekends":true}},` +
		`{"from":"2027-01-01","input":3,"output":3,"cache_read":3,"cache_write":3}],` +
		`"tiers":[{"name":"priority","from":"2027-01-01","factor":2}]},
{"model":"embedding","periods":[{"input":1,"output":0,"cache_read":1,"cache_write":1}]}
]
`
	for name, want := range map[string]string{"azure.json": want, "bedrock.json": want, "DATE": "2026-12-01\n"} {
		if got, err := os.ReadFile(filepath.Join(folder, name)); string(got) != want {
			t.Errorf("%s holds %s: %v", name, got, err)
		}
	}
}

func TestRefreshRefusesWhatItCannotRead(t *testing.T) {
	for _, models := range []string{"", "{", `{"id":"m","prices":[{"constraint":{"moon":"full"},"prices":{"input_mtok":1,"output_mtok":1}}]}`} {
		folder := t.TempDir()
		err := refresh(upstreamOf(t, models), folder, "2026-12-01")
		if written, _ := os.ReadDir(folder); err == nil || len(written) > 0 {
			t.Errorf("%q wrote %d files: %v", models, len(written), err)
		}
	}
}
