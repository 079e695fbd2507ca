// Package artifact writes run folders: each item's outputs and its whole
// record as files, and a summary of the batch.
package artifact

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	outputsFolder = "agent_outputs"
	recordFolder  = "run_artifacts"
	eventsFile    = "events.jsonl"
	metadataFile  = "metadata.json"
	// patchFile holds the changes that an item made to its copy or worktree.
	patchFile = "changes.patch"
)

// Run folders hold rows and answers, so like the store they are for their owner alone.
const folderMode, fileMode = 0o700, 0o600

// Folder is one batch's run folder.
type Folder string

// NameFolder names the run folder of a batch that is created now.
func NameFolder(root, uid string, now time.Time) Folder {
	return Folder(filepath.Join(root, "batch_"+now.Format("20060102_150405")+"_"+uid[:8]))
}

// Create makes the folder, which git is told to ignore since it holds rows and answers.
func (f Folder) Create() error {
	ignore := filepath.Join(string(f), ".gitignore")
	if _, err := os.Stat(ignore); err == nil {
		return nil
	}
	return writeFile(ignore, []byte("*\n"))
}

func runName(row int64) string { return fmt.Sprintf("run_%03d", row) }

// Run returns the folder of one row.
func (f Folder) Run(row int64) *Run {
	return &Run{batch: f, path: filepath.Join(string(f), runName(row))}
}

// Run is one item's folder. One goroutine uses it.
type Run struct {
	batch Folder
	path  string
	// seen describes each file as it was last stored or fetched.
	seen map[string]stamp
}

// Outputs is the folder that save_output writes to.
func (r *Run) Outputs() string { return filepath.Join(r.path, outputsFolder) }

func (r *Run) record(name string) string { return filepath.Join(r.path, recordFolder, name) }

// Begin makes the folders and empties the log of events, which is then written anew.
func (r *Run) Begin() error {
	return errors.Join(r.batch.Create(), explain(os.MkdirAll(r.Outputs(), folderMode)), writeFile(r.record(eventsFile), nil))
}

// Log appends an event.
func (r *Run) Log(event transcript.Event) error {
	// The ledger has each raw reply, and the event has what it said.
	event.RawReply = ""
	file, err := os.OpenFile(r.record(eventsFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return explain(err)
	}
	_, err = file.Write(encode(event, ""))
	return explain(errors.Join(err, file.Close()))
}

// SavePatch keeps an item's changes, or drops an earlier patch if it has none now.
func (r *Run) SavePatch(patch []byte) error {
	if len(patch) > 0 {
		return errors.Join(r.batch.Create(), writeFile(r.record(patchFile), patch))
	}
	return removeFile(r.record(patchFile))
}

// Metadata says how an item was run.
type Metadata struct {
	BatchID    string    `json:"batch_id"`
	Row        int64     `json:"row"`
	ItemKey    string    `json:"item_key"`
	TraceID    string    `json:"trace_id"`
	Model      string    `json:"model"`
	Workspace  string    `json:"workspace,omitempty"`
	Branch     string    `json:"branch,omitempty"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	Attempts   int       `json:"attempts"`
	Usage      job.Usage `json:"usage"`
}

// Finish writes an item's answer and record.
func (r *Run) Finish(item *job.Item, trajectory []transcript.Exchange, about Metadata) error {
	about.Row, about.ItemKey, about.TraceID, about.Model, about.Attempts, about.Usage = item.Row, item.Key, item.TraceID, item.Model, item.Attempts, item.Usage
	status, exitCode := statusOf(item)
	err := errors.Join(
		writeFile(r.record("result.json"), encode(map[string]any{
			"status": status, "exit_code": exitCode, "input": item.Input, "output": item.Output, "error": item.Error,
		}, "  ")),
		writeFile(r.record("trajectory.json"), encode(map[string]any{"conversations": trajectory}, "  ")),
		writeFile(r.record(metadataFile), encode(about, "  ")),
	)
	return errors.Join(err, r.saveAnswer(item.Output))
}

// saveAnswer drops the answer from before a rewind if the item has none now.
func (r *Run) saveAnswer(output json.RawMessage) error {
	path := filepath.Join(r.Outputs(), "answer.md")
	if output == nil {
		return removeFile(path)
	}
	answer := []byte(record.Value(output).Text() + "\n")
	if output[0] != '"' {
		answer = fmt.Appendf(nil, "```json\n%s```\n", encode(output, "  "))
	}
	return writeFile(path, answer)
}

// Files lists the folder's files.
func (r *Run) Files() (paths []string) {
	// A folder that is missing or unreadable has no files to link to.
	_ = filepath.WalkDir(r.path, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func encode(value any, indent string) []byte {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // Raw values here have all been validated.
	return data.Bytes()
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return explain(err)
	}
	return explain(os.WriteFile(path, data, fileMode))
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return explain(err)
	}
	return nil
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return problem.New(problem.Output, "a run folder could not be written: %w; finished work is safe, so mend that and type the same command again", err)
}
