package web

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/spec/job"
)

// jobOfBatch is the job that would make a batch again, but for its id.
func (s *Server) jobOfBatch(ctx context.Context, id string) (*job.Job, error) {
	b, err := s.svc.Batches.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	plan, err := s.svc.Batches.Definition(ctx, id)
	if err != nil {
		return nil, err
	}
	return &job.Job{Title: b.Title, DatasetVersionID: *cmp.Or(b.DatasetVersionID, new("")), Definition: plan.Definition, Settings: b.Settings}, nil
}

// asWritten returns a job whose JSON reads back as the same job.
func asWritten(j *job.Job) job.Job {
	written := *j
	written.Ask, written.Steps, written.OnFailure = escaped(j.Ask), slices.Clone(j.Steps), slices.Clone(j.OnFailure)
	for _, steps := range [][]job.Step{written.Steps, written.OnFailure} {
		for i := range steps {
			steps[i].Ask = escaped(steps[i].Ask)
		}
	}
	return written
}

func fileOf(j *job.Job) (string, error) {
	var file strings.Builder
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(asWritten(j))
	return file.String(), err
}

// escaped doubles the @ of a text that would be taken for a file's name.
func escaped(ask job.Ask) job.Ask {
	escape := func(prompt string) string {
		if read, err := job.ReadPrompt(prompt, ""); err != nil || read != prompt {
			return "@" + prompt
		}
		return prompt
	}
	ask.PromptTemplate, ask.SystemPrompt, ask.CachedPrompts = escape(ask.PromptTemplate), escape(ask.SystemPrompt), slices.Clone(ask.CachedPrompts)
	for i, cached := range ask.CachedPrompts {
		ask.CachedPrompts[i] = escape(cached)
	}
	return ask
}
