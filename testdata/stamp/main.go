// Stamp is a program of a module of its own, which uses only what docs/reference/library.md
// describes. Fifty tasks each have a model write a file, test it, and commit it.
//
//	stamp FOLDER [POINT]
//
// FOLDER holds the repository, the store and a log of all that the program does.
// The program kills itself as soon as it has logged POINT.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

type Page struct {
	Number  int    `json:"number"`
	Summary string `json:"summary,omitempty"`
	Tests   int    `json:"tests,omitempty"`
}

type step = tranche.Step[Page]

var folder, fatalPoint = os.Args[1], strings.Join(os.Args[2:], " ")

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func appendLine(path, line string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	check(err)
	_, err = fmt.Fprintln(file, line)
	check(errors.Join(err, file.Close()))
}

func reach(words ...any) {
	point := strings.TrimSpace(fmt.Sprintln(words...))
	if appendLine(filepath.Join(folder, "log"), point); point == fatalPoint {
		self, err := os.FindProcess(os.Getpid())
		check(errors.Join(err, self.Kill()))
		select {}
	}
}

// answer calls the tool once, and then sums up. Its prompt is "NUMBER ROUND".
func answer(_ context.Context, request *model.Request) (*model.Response, error) {
	prompt := request.Messages[0].Text
	if len(request.Messages) == 1 {
		reach(prompt, "call")
		return modeltest.Call("stamp", stamp{prompt}), nil
	}
	reach(prompt, "answer")
	return modeltest.JSON(map[string]string{"summary": "Stamped " + prompt}), nil
}

type stamp struct {
	Line string `json:"line"`
}

// pipeline appends to files, so that anything which is repeated and not undone shows.
func pipeline() *tranche.Pipeline[Page] {
	tool := tranche.NewTool("stamp", "Adds a line to the page", func(_ context.Context, w tranche.Workspace, s stamp) (string, error) {
		appendLine(filepath.Join(w.Dir, "page.txt"), s.Line)
		reach(s.Line, "tool")
		return "", nil
	})
	var p tranche.Pipeline[Page]
	p.Agent("edit", tranche.Prompt{Template: "{number} {tests}", Schema: "summary", Funcs: []tranche.Tool{tool}})
	p.Step("finish", func(ctx context.Context, s *step) error {
		round := s.Record.Tests
		s.Record.Tests++
		appendLine(filepath.Join(s.Workspace.Dir, "tests.txt"), fmt.Sprint("round ", round))
		reach(s.ID, round, "test")
		switch {
		case s.Record.Number%10 == 0 && s.Rewinds == 0:
			return tranche.RewindTo("edit", "once more")
		case s.Record.Number == 33:
			return errors.New("beyond repair")
		}
		err := s.Git.CommitAll(ctx, s.Record.Summary)
		reach(s.ID, round, "commit")
		return err
	})
	p.OnFailure("clean", func(ctx context.Context, s *step) error {
		err := s.Git.ResetHard(ctx)
		reach(s.ID, 0, "hook")
		return err
	})
	return &p
}

func main() {
	ctx := context.Background()
	batch, err := tranche.Open(ctx, tranche.Config[Page]{
		Name: "pages", Pipeline: pipeline(), RecordID: func(p Page) string { return fmt.Sprint(p.Number) },
		StorePath: filepath.Join(folder, ".tranche"), Model: modeltest.New(answer),
		Repo: &tranche.Repo{Dir: folder, InitialRevision: "main", WorktreeEnvs: []map[string]string{{}, {}, {}}},
	})
	check(err)
	defer batch.Close()
	for number := 1; number <= 50; number++ {
		check(batch.Add(ctx, Page{Number: number}))
		if number == 20 {
			reach("adding")
		}
	}
	// What is durable by now must never be done again.
	for task, err := range batch.Tasks(ctx) {
		check(err)
		for _, name := range task.CompletedSteps {
			round := task.Record.Tests
			if len(task.CompletedSteps) == 2 {
				round--
			}
			reach(task.ID, round, "completed", name)
		}
	}
	check(batch.Run(ctx, func(task tranche.Task[Page]) { reach(task.ID, "finished") }))

	for task, err := range batch.Tasks(ctx) {
		check(err)
		versions, err := batch.Versions(ctx, task.ID)
		check(err)
		var history []string
		for _, version := range versions {
			history = append(history, fmt.Sprint(version.Step, version.Record, version.Failure))
		}
		check(json.NewEncoder(os.Stdout).Encode(map[string]any{
			"branch": task.Branch, "outcome": fmt.Sprint(task.Status, task.Record, task.CompletedSteps, history, task.Usage),
		}))
	}
}
