// Package attachments checks the files that a batch's rows attach, and copies them into a store.
package attachments

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

const maxListedErrors = 20

// Survey is what the files that a dataset's rows attach come to.
type Survey struct {
	Root, Digest string
	// Marks are those of ledger.Attached.
	Marks []byte
	// Tokens is the mean number that a row's attachments may add to a call.
	Tokens int64
	// Faulty counts the rows whose files cannot be sent, and Faults describes the first of them.
	Faulty int64
	Faults []job.RowError
	// Scans counts the scanned files that will be attached. Unsent lists the first of those that cannot be, which fail their own rows, of UnsentScans.
	Scans, UnsentScans int64
	Unsent             []job.RowError
}

// Inspect reads every file that a row attaches. It returns nil if no step has attachments.
func Inspect(rows iter.Seq2[job.Row, error], d *ledger.Dataset, p *pipeline.Pipeline, targets map[string]*config.Target, hidden []string) (*Survey, error) {
	steps := slices.DeleteFunc(slices.Clone(p.Prompts), func(step *pipeline.Step) bool { return !step.Prompt.MayAttach() })
	if len(steps) == 0 {
		return nil, nil
	}
	root, err := attachmentRoot(cmp.Or(p.Plan.AttachmentRoot, d.Source))
	if isAskedFor := slices.ContainsFunc(steps, func(step *pipeline.Step) bool { return step.Prompt.Attach != nil }); !isAskedFor && (err != nil || root != d.Source) {
		return nil, nil // Scans that lie in no folder fail their own rows.
	}
	if err != nil {
		return nil, err
	}
	p.Plan.AttachmentRoot = root
	s, digest := &Survey{Root: root}, sha256.New()
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		if s.Marks = append(s.Marks, make([]byte, ledger.MarkBytes)...); row.Invalid != "" {
			continue
		}
		mark := s.Marks[len(s.Marks)-ledger.MarkBytes:]
		infos, isScan, err := inspectRow(attachment.Folder{Root: root, Hidden: hidden}, steps, targets, record.Parse(row.Data))
		for _, info := range infos {
			digest.Write(info.Digest[:])
			sum := sha256.Sum256(slices.Concat(mark, info.Digest[:]))
			copy(mark, sum[:])
			s.Tokens += info.MaxTokens
		}
		switch {
		case err != nil && isScan:
			if s.UnsentScans++; s.UnsentScans <= maxListedErrors {
				s.Unsent = append(s.Unsent, job.RowError{Line: row.Line, Message: err.Error()})
			}
		case err != nil:
			if s.Faulty++; s.Faulty <= maxListedErrors {
				s.Faults = append(s.Faults, job.RowError{Line: row.Line, Message: err.Error()})
			}
		case isScan:
			s.Scans++
		}
	}
	s.Digest, s.Tokens = hex.EncodeToString(digest.Sum(nil)), s.Tokens/max(d.Rows, 1)/int64(len(steps))
	return s, nil
}

func inspectRow(folder attachment.Folder, steps []*pipeline.Step, targets map[string]*config.Target, row record.Record) (infos []attachment.Info, isScan bool, _ error) {
	for _, step := range steps {
		attached, fault := attachedBy(step, row)
		if fault != nil {
			return nil, false, fault
		}
		isScan = isScan || attached.Because != ""
		for _, path := range attached.Files {
			info, err := folder.Inspect(path, targets[step.Prompt.Model].Traits)
			if err == nil {
				infos = append(infos, info)
			} else if fault := attached.Unsendable(path, err); fault != nil {
				return nil, isScan, fault
			}
		}
	}
	return infos, isScan, nil
}

// attachedBy leaves out what shows only when a row runs: a missing value, and a file that cannot be read at all.
func attachedBy(step *pipeline.Step, row record.Record) (pipeline.Attached, *job.Fault) {
	lookup := func(name string) (record.Value, bool) {
		value, _ := row.Get(name)
		return cmp.Or(value, record.Null), true
	}
	if step.Prompt.Unreadable(lookup) != nil {
		return pipeline.Attached{}, nil
	}
	return step.Prompt.Attached(lookup)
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
