//go:build linux

package e2e

import (
	"fmt"
	"testing"
)

func TestAStepGetsOnlyTheKeysThatItIsPassedAndRecordsNone(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.write("job.yaml", `batch_id: b
dataset: rows.csv
steps:
  - {name: with, run: 'echo "${#OPENAI_API_KEY} $OPENAI_API_KEY $FAKE_KEY."', pass_env: [OPENAI_API_KEY, UNSET], save_as: with}
  - {name: without, run: 'echo "$OPENAI_API_KEY."', save_as: without}
`)
	u.run(0, "run", "-f", "job.yaml").says("as you, with OPENAI_API_KEY", "UNSET, which is not set")
	u.items().has(fields{"0.output.with": fmt.Sprint(len(vendorKey), " [$OPENAI_API_KEY] ."), "0.output.without": "."})

	u.write("job.yaml", "dataset: rows.csv\nsteps: [{name: a, run: 'true', pass_env: [KEY=value]}]\n")
	u.run(2, "run", "-f", "job.yaml").says("pass_env", "name of a variable")
}
