package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

const maxListedErrors = 20

// checkAttachments reads every file that a row attaches, and makes their bytes part of the batch's identity.
func (s *Service) checkAttachments(ctx context.Context, p *Preflight) error {
	steps := slices.DeleteFunc(slices.Clone(p.pipeline.All), func(step *pipeline.Step) bool { return step.Prompt == nil || step.Prompt.Attach == nil })
	if len(steps) == 0 {
		return nil
	}
	root, err := attachmentRoot(cmp.Or(p.pipeline.Plan.AttachmentRoot, p.Dataset.Source))
	if err != nil {
		return err
	}
	folder := attachment.Folder{Root: root, Hidden: s.Config.Hidden(s.Store.Folder())}
	digest := sha256.New()
	var faults []job.RowError
	var faulty, tokens int64
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil {
			return err
		}
		if row.Invalid != "" {
			continue
		}
		infos, err := p.inspectRow(folder, steps, record.Parse(row.Data))
		for _, info := range infos {
			digest.Write(info.Digest[:])
			tokens += info.MaxTokens
		}
		if err != nil {
			if faulty++; faulty <= maxListedErrors {
				faults = append(faults, job.RowError{Line: row.Line, Message: err.Error()})
			}
		}
	}
	if faulty > 0 && !p.request.SkipInvalid {
		var lines strings.Builder
		for _, fault := range faults {
			fmt.Fprintf(&lines, "\n  line %d: %s", fault.Line, fault.Message)
		}
		return problem.New(problem.InvalidData, "%s: the attachments of %s cannot be sent:%s\nMend them, or pass --skip-invalid to fail those rows and run the rest",
			p.Dataset.Name, text.Count(faulty, "row"), lines.String())
	}
	p.Errors, p.attached = append(p.Errors, faults...), tokens/max(p.Rows, 1)/int64(len(steps))
	p.pipeline.Plan.AttachmentRoot, p.pipeline.Plan.AttachmentDigest = root, hex.EncodeToString(digest.Sum(nil))
	return nil
}

// checkSameAttachments refuses to go on with a batch whose files have changed, where this machine can tell.
func (s *Service) checkSameAttachments(ctx context.Context, b *ledger.Batch, stored *pipeline.Pipeline) error {
	if _, err := os.Stat(stored.Plan.AttachmentRoot); err != nil || b.Attached || !b.IsAtHome() {
		return nil
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err != nil {
		return err
	}
	now := &Preflight{request: Request{SkipInvalid: true}, Dataset: &Dataset{Dataset: d}, pipeline: new(*stored)}
	now.pipeline.Plan = new(*stored.Plan)
	if now.targets, err = s.resolveModels(now.pipeline.Plan); err != nil {
		return nil // The batch is for a host that has its profiles.
	}
	if err := s.checkAttachments(ctx, now); err != nil || now.pipeline.Plan.AttachmentDigest == stored.Plan.AttachmentDigest {
		return err
	}
	return problem.New(problem.InvalidData, "attachments in %s have changed since batch %s was created; bring them back, "+
		"or run the job as a new batch, which pays only for the rows that changed", stored.Plan.AttachmentRoot, b.ID)
}

func (p *Preflight) inspectRow(folder attachment.Folder, steps []*pipeline.Step, row record.Record) (infos []attachment.Info, err error) {
	for _, step := range steps {
		for _, column := range step.Prompt.Attach {
			cell, _ := row.Get(column)
			paths, err := folder.Paths(cell)
			if err != nil {
				return nil, err
			}
			for _, path := range paths {
				info, err := folder.Inspect(path, p.targets[step.Prompt.Model].Traits)
				if err != nil {
					return nil, err
				}
				infos = append(infos, info)
			}
		}
	}
	return infos, nil
}

// attachmentRoot is the dataset's folder.
func attachmentRoot(source string) (string, error) {
	if source == "-" {
		return os.Getwd()
	}
	if !filepath.IsAbs(source) {
		return "", problem.New(problem.InvalidJob, "attachments lie in the dataset's folder, and this dataset has none; import it from a file or a folder")
	}
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		return source, nil
	}
	return filepath.Dir(source), nil
}
