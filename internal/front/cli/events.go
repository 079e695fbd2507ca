package cli

import (
	"encoding/json"
	"os"
	"sync"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// events writes what a run does to standard output, as a JSON object on each line, for another program.
type events struct {
	mu sync.Mutex
	// onClosed, if set, is called once nobody reads them any more.
	onClosed func()
}

func (e *events) send(kind string, fields map[string]any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	fields["event"] = kind
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil && e.onClosed != nil {
		go e.onClosed()
		e.onClosed = nil
	}
}

func (e *events) warn(message problem.Message) {
	e.send("warning", map[string]any{"message": message.Text, "remedies": append([]problem.Remedy{}, message.Remedies...)})
}

func (e *events) progress(b *job.Batch, summary, waiting string) {
	done, total := b.Progress()
	e.send("progress", map[string]any{
		"batch_id": b.ID, "done": done, "total": total, "failed": b.Counts.Failed, "cost_usd": b.Usage.CostUSD, "summary": summary, "waiting": waiting,
	})
}

// remediesOf lists the options that may end a pause.
func remediesOf(pause *job.Fault) []problem.Remedy {
	switch {
	case pause == nil:
		return []problem.Remedy{}
	case pause.Code == job.PausedBudget:
		return []problem.Remedy{{Option: "budget"}}
	}
	return append([]problem.Remedy{}, pause.Remedies()...)
}
