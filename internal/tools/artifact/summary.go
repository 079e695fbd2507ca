package artifact

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// summaryFile indexes a batch's runs.
const summaryFile = "batch_summary.json"

type summaryRun struct {
	Row          int64      `json:"row"`
	Status       string     `json:"status"`
	ExitCode     *int       `json:"exit_code"`
	Error        *job.Fault `json:"error,omitempty"`
	RunDir       string     `json:"run_dir"`
	ArtifactsDir string     `json:"run_artifacts_dir"`
	OutputsDir   string     `json:"agent_outputs_dir"`
}

func statusOf(item *job.Item) (status string, exitCode *int) {
	switch item.State {
	case job.ItemSucceeded:
		return "succeeded", new(0)
	case job.ItemFailed:
		return "failed", new(1)
	}
	return "skipped", nil
}

// Summarize replaces the batch's summary, whole or not at all.
func (f Folder) Summarize(batchID string, state job.State, failed bool, items iter.Seq2[*job.Item, error]) (err error) {
	if err := f.Create(); err != nil {
		return err
	}
	final := filepath.Join(string(f), summaryFile)
	draft, err := os.OpenFile(final+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return explain(err)
	}
	defer os.Remove(draft.Name())
	defer draft.Close()

	status := "skipped"
	if failed {
		status = "failed"
	} else if state == job.Completed {
		status = "succeeded"
	}
	out := bufio.NewWriter(draft)
	fmt.Fprintf(out, "{\n  \"batch_id\": %s,\n  \"status\": %q,\n  \"state\": %q,\n  \"runs\": [", record.String(batchID), status, state)
	separator := ""
	for item, err := range items {
		if err != nil {
			return err
		}
		name := runName(item.Row)
		run := summaryRun{Row: item.Row, Error: item.Error, RunDir: name, ArtifactsDir: path.Join(name, recordFolder), OutputsDir: path.Join(name, outputsFolder)}
		run.Status, run.ExitCode = statusOf(item)
		fmt.Fprintf(out, "%s\n    %s", separator, bytes.TrimSpace(encode(run, "")))
		separator = ","
	}
	fmt.Fprint(out, "\n  ]\n}\n")
	if err := errors.Join(out.Flush(), draft.Close()); err != nil {
		return explain(err)
	}
	return explain(os.Rename(draft.Name(), final))
}
