package review

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// The usual and the largest size of an audit.
const (
	UsualAuditRows = 300
	MaxAuditRows   = 20_000
)

// Draw makes sure that a batch has an audit of at least so many rows, or with 0 of the usual number if it has none.
// The order of the draw is fixed for a batch, so a larger one includes the smaller and none can be drawn again for luck.
func (s *Service) Draw(ctx context.Context, id string, rows int) (*Findings, error) {
	if rows < 0 || rows > MaxAuditRows {
		return nil, problem.New(problem.Usage, "an audit has from 1 to %s rows; %d give a range of about 5 points either side", text.Number(MaxAuditRows), UsualAuditRows)
	}
	sub, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	b := sub.Batch
	audit, err := s.Store.Audit(ctx, b)
	switch {
	case err != nil:
		return nil, err
	case audit != nil && !audit.Outdated && min(int64(rows), audit.Rows) <= int64(len(audit.Sample)):
		return sub.findings(audit), nil
	case b.Counts.Unfinished() > 0:
		return nil, problem.New(problem.IllegalTransition, "batch %s has %s still to run, and a sample of the others would not speak for them; finish it first: `tranche resume %[1]s --wait`",
			id, text.Count(b.Counts.Unfinished(), "row"))
	case b.Counts.Succeeded == 0:
		return nil, problem.New(problem.IllegalTransition, "batch %s has no answers to audit", id)
	case audit != nil:
		rows = max(rows, len(audit.Sample))
	}
	if audit, err = s.draw(ctx, sub, cmp.Or(rows, UsualAuditRows)); err == nil {
		err = s.Store.SaveAudit(ctx, b, audit)
	}
	if err != nil {
		return nil, err
	}
	return s.Audit(ctx, id)
}

// draw takes the rows with the lowest hashes, and counts the model's labels in all of them.
func (s *Service) draw(ctx context.Context, sub *Subject, rows int) (*ledger.Audit, error) {
	type ticket struct {
		hash [32]byte
		ledger.Sampled
	}
	var tickets []ticket
	keepLowest := func() {
		slices.SortFunc(tickets, func(a, b ticket) int { return bytes.Compare(a.hash[:], b.hash[:]) })
		tickets = tickets[:min(len(tickets), rows)]
	}
	audit, labels := &ledger.Audit{Revision: sub.Batch.Revision}, map[ledger.Term]int64{}
	closed, seed := sub.Pipeline.Answers().Closed(), []byte("audit "+sub.Batch.UID)
	for item, err := range s.Store.Items(ctx, sub.Batch, ledger.Filter{ResultsOnly: true}) {
		if err != nil {
			return nil, err
		}
		audit.Rows++
		for _, field := range closed {
			for _, label := range ledger.LabelsIn(ledger.FieldOf(item.ModelResult(), field)) {
				labels[ledger.Term{Field: field, Label: label}]++
			}
		}
		drawn := ticket{sha256.Sum256(binary.BigEndian.AppendUint64(seed, uint64(item.Number))), ledger.Sampled{Row: item.Number, Answer: item.ModelResult()}}
		if tickets = append(tickets, drawn); len(tickets) >= 2*rows {
			keepLowest()
		}
	}
	keepLowest()
	for _, drawn := range tickets {
		audit.Sample = append(audit.Sample, drawn.Sampled)
	}
	for term, rows := range labels {
		audit.Labels = append(audit.Labels, ledger.TermCount{Term: term, Rows: rows})
	}
	return audit, nil
}

func (s *Service) loadAudit(ctx context.Context, id string) (*Subject, *ledger.Audit, error) {
	sub, err := s.load(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	audit, err := s.Store.Audit(ctx, sub.Batch)
	if audit == nil && err == nil {
		err = problem.New(problem.NotFound, "batch %s has no audit; draw one with: `tranche audit %[1]s --rows %d -o audit.xlsx`", id, UsualAuditRows)
	}
	return sub, audit, err
}

// Audit estimates a batch's accuracy and its labels' shares from the answers that its audit has so far.
func (s *Service) Audit(ctx context.Context, id string) (*Findings, error) {
	sub, audit, err := s.loadAudit(ctx, id)
	if err != nil {
		return nil, err
	}
	return sub.findings(audit), nil
}
