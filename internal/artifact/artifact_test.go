package artifact

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/tranche/tranche/internal/job"
)

func TestAnItemThatFailsAfterARewindKeepsNoAnswer(t *testing.T) {
	run := Folder(t.TempDir()).Run(1)
	if err := run.Finish(&job.Item{State: job.ItemSucceeded, Output: json.RawMessage(`"yes"`)}, nil, Metadata{}); err != nil {
		t.Fatal(err)
	}
	if !run.Has("agent_outputs/answer.md", []byte("yes\n")) {
		t.Fatalf("there is no answer among %v", run.Files())
	}
	if err := run.Finish(&job.Item{State: job.ItemFailed}, nil, Metadata{}); err != nil {
		t.Fatal(err)
	}
	if slices.Contains(run.Files(), run.Path("agent_outputs/answer.md")) {
		t.Error("the earlier answer is still there")
	}
}
