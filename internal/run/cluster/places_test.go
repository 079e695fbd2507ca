//go:build unix

package cluster_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

func (s *site) awaitDeclined(reason string) {
	s.Helper()
	await(s, "the batch to be declined", func() bool { return strings.Contains(s.batch().Declined, reason) })
	if shown, _ := s.command("home", "show", "b").CombinedOutput(); !bytes.Contains(shown, []byte(reason)) {
		s.Errorf("show does not say %q:\n%s", reason, shown)
	}
}

func testLackingKey(t *testing.T, store string) {
	s := newSite(t, store, after(0))
	s.write("own.yaml", fmt.Sprintf("profiles: {own: {provider: openai, model: m, base_url: %q, api_key_env: OWN_KEY}}", s.url))
	s.flags = []string{"--config", "own.yaml"}
	s.create(30, "model: own")
	s.worker("a")
	s.run("start", "b")
	s.awaitDeclined("OWN_KEY")
	s.worker("b", "OWN_KEY=key-of-b")
	expect(t, "the revision", s.awaitState(job.Completed).Revision, 3)
	s.answers()
	expect(t, "the calls of the worker with the key", len(s.callsOf("b")), 30)
}

func testLackingNeeds(t *testing.T, store string) {
	s := newSite(t, store, after(0))
	configuration := func(name, model, program string) string {
		s.write(name, fmt.Sprintf("profiles: {own: {provider: openai, model: %s}}\ntools: {look: {command: [%s]}}", model, program))
		return "--config=" + name
	}
	s.flags = []string{configuration("right.yaml", "m", "ls")}
	s.write("job/job.yaml", `batch_id: b
dataset: rows.csv
model: own
steps:
  - {name: ask, prompt_template: '{text}', save_as: answer, allowed_tools: [look], approved_tools: [look]}
  - {name: list, run: ls}`)
	s.write("job/rows.csv", "text\nrow1\n")
	s.run("create", "job/job.yaml")
	s.run("start", "b")
	must(t, os.RemoveAll(filepath.Join(s.dir, "job")))
	declines := func(reason, flag string) {
		defer kill(s.worker("a", flag))
		s.awaitDeclined(reason)
	}
	declines("the folder "+filepath.Join(s.dir, "job"), s.flags[0])
	s.write("job/empty", "")
	declines("no-such-program", configuration("tool.yaml", "m", "no-such-program"))
	declines("another model", configuration("model.yaml", "other", "ls"))
	expect(t, "the calls of workers that lack something", len(s.callsOf(everyone)), 0)
	s.worker("a")
	expect(t, "the items", s.awaitState(job.Completed).Counts, job.Counts{Total: 1, Succeeded: 1})
}

func testWorkspace(t *testing.T, store string) {
	s := newSite(t, store, after(0))
	s.write("project/notes.txt", "")
	s.create(6, `workspace: {source_root: project, init_mode: copy}
concurrency: 2
steps:
  - {name: before, run: 'echo "$ROW_text" > notes.txt'}
  - {name: ask, prompt_template: '{text}', save_as: answer}
  - {name: after, run: 'test "$(cat notes.txt)" = "$ROW_text"'}`)
	a := s.worker("a")
	release := s.holdCalls(2)
	s.worker("b")
	must(t, a.Process.Signal(syscall.SIGTERM))
	await(t, "the worker to drain", func() bool {
		standing, err := s.open().Standing(t.Context(), s.batch())
		return err == nil && standing.Members[0].Slots == 0
	})
	release()
	must(t, a.Wait())
	s.awaitDeclined("on the machine a")
	s.worker("a")
	expect(t, "the items", s.awaitState(job.Completed).Counts, job.Counts{Total: 6, Succeeded: 6})
	expect(t, "the calls from the workspace's machine", len(s.callsOf("a")), 6)
	if patch := s.artifact(1, "run_artifacts/changes.patch"); !strings.Contains(patch, "+row1") {
		t.Errorf("the stored patch is %q", patch)
	}
}

func (s *site) artifact(row int64, name string) string {
	s.Helper()
	var content strings.Builder
	must(s, (&results.Service{Store: s.open()}).Artifact(s.Context(), "b", row, name, &content))
	return content.String()
}

func picture(n int) string { return fmt.Sprint("\x89PNG\r\n\x1a\n\x00picture ", n) }

// createAgent makes a batch whose rows attach a picture.
func (s *site) createAgent(rows int) {
	s.write("pictures/0.png", picture(0))
	s.write("pictures/1.png", picture(1))
	s.create(rows, "attachments: [picture]\nallowed_tools: [save_output]\nconcurrency: 2")
}

// savesThenAnswers saves a note in its first turn, and answers in its second.
func savesThenAnswers(c call) message {
	if strings.Contains(c.body.Raw, `"tool_call_id"`) {
		return c.signed()
	}
	arguments := fmt.Sprintf(`{"path":"note.txt","content":"%s\u0000"}`, c.row)
	return message{Calls: []model.ToolCall{{ID: "1", Name: "save_output", Arguments: arguments}}}
}

func (s *site) expectAgentsFiles(rows int) {
	s.Helper()
	for _, c := range s.callsOf(everyone) {
		var row int
		_, err := fmt.Sscanf(c.row, "row%d", &row)
		must(s, err)
		expect(s, c.row+" having its picture", strings.Contains(c.body.Raw, base64.StdEncoding.EncodeToString([]byte(picture((row-1)%2)))), true)
	}
	askedBy := s.answers()
	for row := range int64(rows) {
		name := fmt.Sprint("row", row+1)
		expect(s, "the note", s.artifact(row+1, "agent_outputs/note.txt"), name+"\x00")
		expect(s, "the answer", s.artifact(row+1, "agent_outputs/answer.md"), name+" by "+askedBy[name]+"\n")
	}
}

// Items move to another machine between their two turns, and neither machine has the dataset's folder.
func testFiles(t *testing.T, store string) {
	shortenLeases(t, store)
	secondTurns := make(chan struct{})
	s := newSite(t, store, func(c call) message {
		if c.worker == "a" && strings.Contains(c.body.Raw, `"tool_call_id"`) {
			<-secondTurns
		}
		return savesThenAnswers(c)
	})
	defer close(secondTurns)
	s.createAgent(4)
	must(t, os.RemoveAll(filepath.Join(s.dir, "pictures")))
	a := s.worker("a")
	s.run("start", "b")
	await(t, "two second turns", func() bool { return len(s.callsOf("a")) == 4 })
	kill(a)
	s.worker("b")
	runFolder := s.awaitState(job.Completed).RunFolder
	s.expectAgentsFiles(4)
	expect(t, "the calls of the second worker", len(s.callsOf("b")), 2+2*2)
	if _, err := os.Stat(runFolder); err == nil {
		t.Error("a worker wrote to a folder of another machine")
	}
	if (&results.Service{Store: s.open()}).Artifact(t.Context(), "b", 1, "../run_002/agent_outputs/note.txt", &bytes.Buffer{}) == nil {
		t.Error("a file that the item does not list was served")
	}
}

func testBackupAndRestore(t *testing.T, store string) {
	s := newSite(t, store, savesThenAnswers)
	laptop := filepath.Join(s.dir, "laptop")
	s.store = laptop
	s.createAgent(6)
	s.run("start", "b", "--pilot", "2", "--wait")
	s.run("backup", "half.db")
	for _, folder := range []string{"laptop", "pictures", "run_outputs"} {
		must(t, os.RemoveAll(filepath.Join(s.dir, folder)))
	}

	s.store = store
	s.run("restore", "half.db")
	s.worker("a")
	s.run("resume", "b")
	s.awaitState(job.Completed)
	s.expectAgentsFiles(6)
	expect(t, "the calls of the cluster", len(s.callsOf("a")), 4*2)
	if s.command("home", "restore", "half.db").Run() == nil {
		t.Error("a store with a live worker was replaced")
	}

	onCluster := string(s.run("export", "b", "-", "--format", "jsonl"))
	s.run("backup", "whole.db")
	s.store, s.ledger = laptop, nil
	s.run("restore", "whole.db")
	expect(t, "the export back on the laptop", string(s.run("export", "b", "-", "--format", "jsonl")), onCluster)
	s.expectAgentsFiles(6)
}

func testOneSubmitter(t *testing.T, store string) {
	service := fake.New(t, "anthropic", func(r fake.Request) fake.Answer {
		return fake.Answer{Text: rowName.FindString(r.Prompt) + " by the service"}
	})
	s := newSite(t, store, after(time.Hour))
	for name, value := range service.Env() {
		s.env = append(s.env, name+"="+value)
	}
	s.threeWorkers()
	s.create(120, "model: anthropic/m\ndelivery: batch")
	s.run("start", "b")
	s.awaitState(job.Completed)
	s.answers()
	bill := service.Bill()
	expect(t, "the requests that the provider billed", len(bill.Charges), 120)
	expect(t, "having used the batch service", bill.Submissions > 0, true)
}
