// Migrate moves Go files off io/ioutil, each on a branch of its own. A model edits
// the file, and is sent back while the tests fail or a second opinion objects.
// Run again, it resumes.
//
//	migrate -repo DIR -model MODEL FILE...
//	tranche merge ioutil --into migrated
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/openai"
)

//go:embed prompts.yml
var files embed.FS

// File is the record of one file's migration.
type File struct {
	Path     string `json:"path"`
	Summary  string `json:"summary"`
	Approved bool   `json:"approved"`
	Feedback string `json:"feedback"`
}

type migration struct {
	repo, store, test string
	model             model.Model
	paths             []string
}

func main() {
	var m migration
	flag.StringVar(&m.repo, "repo", ".", "the repository")
	flag.StringVar(&m.store, "store", ".tranche", "where progress is kept")
	flag.StringVar(&m.test, "test", "go test ./...", "the shell line that tests a change")
	name := flag.String("model", "", "the OpenAI model")
	flag.Parse()
	m.paths = flag.Args()

	var err error
	if m.model, err = openai.New(context.Background(), openai.Config{Model: *name}); err == nil {
		err = m.run(context.Background(), os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (m *migration) pipeline(prompts map[string]tranche.Prompt) *tranche.Pipeline[File] {
	var p tranche.Pipeline[File]
	p.Agent("edit", prompts["edit"])
	p.Step("test", func(ctx context.Context, s *tranche.Step[File]) error {
		if _, err := s.Workspace.Run(ctx, "sh", "-c", m.test); err != nil {
			return tranche.RewindTo("edit", err.Error())
		}
		return nil
	})
	p.Agent("review", prompts["review"])
	p.Step("commit", func(ctx context.Context, s *tranche.Step[File]) error {
		if !s.Record.Approved {
			return tranche.RewindTo("edit", s.Record.Feedback)
		}
		return s.Git.CommitAll(ctx, "Migrate "+s.Record.Path+"\n\n"+s.Record.Summary)
	})
	return &p
}

func (m *migration) run(ctx context.Context, out io.Writer) (err error) {
	prompts, err := tranche.LoadPrompts(files, "prompts.yml")
	if err != nil {
		return err
	}
	batch, err := tranche.Open(ctx, tranche.Config[File]{
		Name:       "ioutil",
		Pipeline:   m.pipeline(prompts),
		RecordID:   func(f File) string { return f.Path },
		StorePath:  m.store,
		Model:      m.model,
		Repo:       &tranche.Repo{Dir: m.repo, BranchPrefix: "migrate/", WorktreeEnvs: make([]map[string]string, 4)},
		TaskBudget: tranche.Budget{Tokens: 500_000},
		MaxRewinds: 3,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, batch.Close()) }()
	var records []File
	for _, path := range m.paths {
		records = append(records, File{Path: path})
	}
	if err := batch.Add(ctx, records...); err != nil {
		return err
	}

	// The first Ctrl-C lets the steps under way finish, and a second ends the program.
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	context.AfterFunc(interrupted, func() { stop(); batch.Abort() })
	stopped := batch.Run(ctx, func(task tranche.Task[File]) { fmt.Fprintln(out, task.ID, task.Status, "on", task.Branch) })

	report, err := batch.Report(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, report)
	return stopped
}
