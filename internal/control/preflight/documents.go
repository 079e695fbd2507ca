package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/tranche/tranche/internal/control/attachments"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

const (
	maxNamedRows = 5
	// usualPiece is the size to suggest. Models miss more in longer texts, though they would fit.
	usualPiece = 4000
)

func (p *Preflight) noteScans(found *attachments.Survey) {
	if found.UnsentScans > 0 {
		p.warn("%s cannot be sent to the model as a PDF, and will fail", text.Count(found.UnsentScans, "scanned file"))
		p.Errors = append(p.Errors, found.Unsent...)
	}
	switch {
	case found.Scans == 0:
	case p.pipeline.HasQuotes():
		p.warn("%s will be attached for the model to read. Quotes from a scan cannot be checked, and get no place", text.Count(found.Scans, "scanned file"))
	default:
		p.warn("%s will be attached for the model to read", text.Count(found.Scans, "scanned file"))
	}
}

// noteLongRows names the rows whose prompts are longer than their model's context.
func (s *Service) noteLongRows(ctx context.Context, p *Preflight) error {
	for _, step := range p.pipeline.Prompts {
		target := p.targets[step.Prompt.Model]
		limit := int64(target.Traits.ContextTokens)
		fixed := forecast.Measure(step.Prompt.Request(target, []model.Message{{}}), target.Traits, 0).Estimate
		longest := step.Prompt.Template.LiteralBytes()
		for _, name := range step.Prompt.Template.Uses() {
			if at := slices.Index(p.Dataset.ColumnNames(), name); at >= 0 {
				longest += int(p.Dataset.Columns[at].MaxBytes)
			}
		}
		if limit <= fixed || fixed+forecast.Tokens(longest) <= limit {
			continue
		}
		count, names, err := s.longRows(ctx, p, step, limit-fixed)
		if err != nil {
			return err
		}
		if count > int64(len(names)) {
			names = append(names, "…")
		}
		if count > 0 {
			p.warn("%s will not fit the context of %s, which is %s tokens: %s. Cut long rows into pieces with `--split TOKENS`, such as %d",
				text.Count(count, "row"), target.Traits.Name, text.Number(limit), text.List(names, maxNamedRows+1), min(usualPiece, max((limit-fixed)/200*100, 50)))
			return nil
		}
	}
	return nil
}

func (s *Service) longRows(ctx context.Context, p *Preflight, step *pipeline.Step, room int64) (count int64, names []string, _ error) {
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil {
			return 0, nil, err
		}
		fields := record.Parse(row.Data)
		question, fault := step.Prompt.Fill(func(name string) (record.Value, bool) { return p.pipeline.Value(name, fields, nil) })
		if row.Invalid != "" || fault != nil || forecast.Tokens(len(question.Text)) <= room {
			continue
		}
		if count++; count <= maxNamedRows {
			names = append(names, p.nameOf(row, fields))
		}
	}
	return count, names, nil
}

// nameOf is a file's path, a group's value, or else the row's number.
func (p *Preflight) nameOf(row job.Row, fields record.Record) string {
	if p.Dataset.Format == "folder" || p.Dataset.Format == "groups" {
		return fmt.Sprintf("%q", text.Clip(fields[0].Value.Text(), 60))
	}
	return fmt.Sprintf("row %d", row.Number)
}
