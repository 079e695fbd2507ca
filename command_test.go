package tranche_test

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/dev/testenv"
)

// commandOn returns a function that runs the tranche command on the batch "cards" in a store.
func commandOn(t *testing.T, store string) func(verb string, args ...string) string {
	binary, dir := testenv.Binary(t), t.TempDir()
	return func(verb string, args ...string) string {
		var stderr strings.Builder
		command := exec.Command(binary, append([]string{verb, "cards", "--store", store}, args...)...)
		command.Dir, command.Env, command.Stderr = dir, []string{"HOME=" + dir}, &stderr
		output, err := command.Output()
		if err != nil {
			t.Errorf("tranche %s %q: %v\n%s", verb, args, err, &stderr)
		}
		return string(output)
	}
}

func TestTheCommandWorksOnALibrarysStore(t *testing.T) {
	t.Parallel()
	t.Run("reading", func(t *testing.T) { readRetryAndRewind(t, t.TempDir()) })
	t.Run("stopping", func(t *testing.T) { pauseAndCancel(t, t.TempDir()) })
}

func TestOnPostgres(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	t.Run("reading", func(t *testing.T) { readRetryAndRewind(t, server.NewDatabase(t)) })
	t.Run("stopping", func(t *testing.T) { pauseAndCancel(t, server.NewDatabase(t)) })
	t.Run("aborting", func(t *testing.T) { abortAndInterrupt(t, server.NewDatabase(t)) })
	t.Run("adding", func(t *testing.T) { addWhileRunning(t, server.NewDatabase(t)) })
}

func readRetryAndRewind(t *testing.T, store string) {
	command, last := commandOn(t, store), "1"
	p := pipelineOf(mark("a"))
	p.Agent("ask", tranche.Prompt{Template: "Greet %{id}", Schema: "note"})
	p.Step("end", func(_ context.Context, s *step) error {
		if s.Record.Trail += last; s.ID == "y" && last == "1" {
			return errors.New("not yet")
		}
		return nil
	})
	fake := answering(func(question string) string { return `{"note": "` + question + `"}` })
	c := configOf(t, p)
	c.StorePath, c.Model, c.Project = store, fake, "greetings"
	b := open(t, c, "x", "y")
	must(t, b.Run(t.Context(), nil))

	pick := func(output, path string) string { return gjson.Get(output, path+"|@ugly").Raw }
	same(t, "show", pick(command("show", "--json"), "[state,title,models,counts.succeeded,counts.failed,usage.model_calls]"), `["completed","greetings",["test/model"],1,1,2]`)
	same(t, "report", pick(command("report", "--json"), "failures.0.[code,message,rows]"), `["step_failed","step \"end\": not yet",[2]]`)
	items := command("items", "--json")
	same(t, "items", pick(items, "0.[id,input,output,attempts]"), `["x",{"id":"x","Score":0},{"id":"x","trail":"a1","note":"Greet x","Score":0},3]`)
	key := gjson.Get(items, "0.item_key").Str[:12]
	same(t, "attempts", pick(command("attempts", "--item-key", key, "--json"), "#.[step,record.trail]"), `[["a","a"],["ask","a"],["end","a1"]]`)
	if table := command("export", "-", "--format", "csv"); !strings.Contains(table, "id,Score,output_id,output_trail,output_note,") || !strings.Contains(table, "x,0,x,a1,Greet x,") {
		t.Errorf("the export is:\n%s", table)
	}
	for _, verb := range []string{"show", "items", "report"} {
		if output := command(verb); !strings.Contains(output, "failed") {
			t.Errorf("%s printed:\n%s", verb, output)
		}
	}

	last = "2"
	command("retry")
	command("rewind", "--to", "ask", "--item-key", key)
	task := taskOf(t, b, "x")
	same(t, "the rewound task", []any{task.Status, task.Record, task.CompletedSteps}, []any{tranche.Pending, card{ID: "x", Trail: "a"}, []string{"a"}})
	same(t, "its record in the end", finish(t, b, "x").Record, card{ID: "x", Trail: "a2", Note: "Greet x"})
	same(t, "the retried record", taskOf(t, b, "y").Record, card{ID: "y", Trail: "a2", Note: "Greet y"})
	same(t, "the calls", len(fake.Requests()), 3)
}

func pauseAndCancel(t *testing.T, store string) {
	command := commandOn(t, store)
	var runs atomic.Int64
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) error {
		switch runs.Add(1) {
		case 1:
			command("pause")
			_ = s.Ask(ctx, tranche.Prompt{Text: "Is anybody there?"}, nil)
		case 2:
			command("cancel")
			<-ctx.Done()
		}
		s.Record.Trail += "a"
		return nil
	}))
	fake := answering(func(string) string { return "Yes" })
	c.StorePath, c.Model = store, fake
	b := open(t, c, "x")
	stoppedBy(t, b.Run(t.Context(), nil), "user")
	same(t, "the calls sent after the pause", len(fake.Requests()), 0)
	stoppedBy(t, b.Run(t.Context(), nil), "cancelled")
	must(t, b.Add(t.Context(), card{ID: "y"}))
	stoppedBy(t, b.Run(t.Context(), nil), "cancelled")
	same(t, "the cancelled tasks", reportOf(t, b).Cancelled, 2)

	must(t, b.Retry(t.Context()))
	same(t, "the trail", finish(t, b, "x").Record.Trail, "a")
	same(t, "the succeeded tasks", reportOf(t, b).Succeeded, 2)
}
