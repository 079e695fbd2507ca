//go:build linux

package e2e

import (
	"fmt"
	"testing"
)

func TestABlankRowIsSkippedAndLeftOutOfScores(t *testing.T) {
	u := begin(t)
	u.write("rows.csv", "text,gold\na,a\n,b\n\" \t\",c\nd,x\n")
	u.json(0, label("--dry-run")...).has(fields{"skipped_rows": 2, "reuse.paid_rows": 2, "sample_prompts.#.row": list{1, 4}, "forecast.model_calls.expected": 2})
	u.run(0, label("-o", "out.jsonl")...).says("2 succeeded, 2 skipped of 4")
	u.lines(u.read("out.jsonl")).has(fields{"#.state": list{"succeeded", "skipped", "skipped", "succeeded"}, "1.output": nil, "1.error": nil})
	u.json(0, "items", "b", "--state", "skipped").has(fields{"#.row": list{2, 3}})
	u.json(0, "score", "b", "--gold", "gold").has(fields{"total": 2, "correct": 1, "skipped": 2, "not_run": 0})
	u.json(0, label("--retry-failed")...).has(fields{"state": "completed", "counts.skipped": 2})
	u.run(0, "check")
	u.sent(2)
}

func TestWhichRowsAPipelineSkips(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		steps, state string
		calls        int
	}{
		"no step runs":            {`{name: a, prompt_template: '%{id}', save_as: x, when: 'id == "other"'}`, "skipped", 0},
		"all follows a blank":     {`{name: a, prompt_template: '%{text}', save_as: x}, {name: b, check: 'x == "y"'}, {name: c, prompt_template: '%{x}', save_as: y}, {name: d, run: 'false'}`, "skipped", 0},
		"another prompt asks":     {`{name: a, prompt_template: '%{text}', save_as: x}, {name: b, prompt_template: '%{id}', save_as: y}`, "succeeded", 1},
		"a command gives text":    {`{name: a, prompt_template: '%{text}', save_as: x}, {name: b, run: 'echo hi', save_as: y}, {name: c, prompt_template: '%{y}', save_as: z}`, "succeeded", 1},
		"a command comes first":   {`{name: a, run: 'true'}, {name: b, prompt_template: '%{text}', save_as: x}`, "skipped", 0},
		"a command passes it on":  {`{name: a, run: 'echo $ROW_text', save_as: y}, {name: b, prompt_template: '%{y}', save_as: x}, {name: c, run: 'false'}`, "skipped", 0},
		"a command finds a value": {`{name: a, run: 'echo hi', save_as: y}, {name: b, prompt_template: '%{text}', save_as: x}`, "succeeded", 0},
		"a fixed prompt":          {`{name: a, prompt_template: 'Try again: {last_error}', save_as: x}`, "succeeded", 1},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.write("rows.csv", "id,text\nr1,\n")
			u.write("job.yaml", "batch_id: b\ndataset: rows.csv\nsteps: ["+c.steps+"]\n")
			u.run(0, "run", "-f", "job.yaml")
			u.items().has(fields{"0.state": c.state})
			u.sent(c.calls)
		})
	}
}

func TestAPilotAndItsForecastLeaveSkippedRowsOut(t *testing.T) {
	u := begin(t)
	rows := "id,text\n"
	for row := range 300 {
		if rows += fmt.Sprint(row, ","); row%10 == 0 {
			rows += fmt.Sprintf("t%03d", row)
		}
		rows += "\n"
	}
	u.write("rows.csv", rows)
	u.json(0, label("--pilot", "10")...).has(fields{"counts.succeeded": 10, "forecast.model_calls.expected": 30})
	u.json(0, label()...).has(fields{"counts.succeeded": 30, "counts.skipped": 270})
}
