package ledger

import (
	"context"
	"slices"

	"github.com/tranche/tranche/internal/spec/job"
)

// Audit is a random sample of a batch's answers, for a person to answer blind.
type Audit struct {
	// Revision is the batch's at the draw, and Rows counts the answers that it had.
	Revision int64 `json:"revision"`
	Rows     int64 `json:"rows"`
	// Labels counts the model's own answers, in all of those rows.
	Labels []TermCount `json:"labels"`
	// Sample is in the order drawn, so that any start of it is a random sample too.
	Sample []Sampled `json:"-"`
	// Outdated says that rows have been retried or rewound since.
	Outdated bool `json:"-"`
}

// Sampled is a row of an audit.
type Sampled struct {
	Row int64
	// Answer is the model's at the draw, and Blind the object of a person's values or nil.
	Answer, Blind []byte
}

var (
	upsertAudits = upsert("audits", 1, "id", "details")
	newAuditRows = &table{name: "audit_rows", columns: []string{"id", "item", "answer"}}
)

// SaveAudit replaces a batch's sample. People's answers are corrections, and so stay.
func (s *Store) SaveAudit(ctx context.Context, of *Batch, a *Audit) error {
	_, err := s.change(ctx, of, func(t *session, _ *project, b *Batch) error {
		var values []any
		for place, drawn := range a.Sample {
			values = append(values, pack(b.Number, int64(place+1)), pack(b.Number, drawn.Row), drawn.Answer)
		}
		t.exec("DELETE FROM audit_rows WHERE id BETWEEN $1 AND $2", pack(b.Number, 0), pack(b.Number, lastRow))
		t.insert(newAuditRows, values...)
		t.insert(upsertAudits, pack(b.Number, 0), t.encode(a))
		// Someone may be at work on its file.
		b.Review.Own++
		return nil
	})
	return err
}

// Audit returns a batch's audit with the answers so far, or nil if none was drawn.
func (s *Store) Audit(ctx context.Context, b *Batch) (a *Audit, err error) {
	err = s.snapshot(ctx, func(r *session) error {
		var details []byte
		if !r.row("SELECT details FROM audits WHERE id = $1", pack(b.Number, 0))(&details) {
			return nil
		}
		a = &Audit{}
		r.decode(details, a)
		a.Outdated = r.isRedoneSince(b, a.Revision) || b.Counts.Succeeded != a.Rows
		for scan := range r.rows(`SELECT r.item, r.answer, (SELECT c.blind FROM corrections c WHERE c.item = r.item ORDER BY c.change DESC LIMIT 1)
			FROM audit_rows r WHERE r.id BETWEEN $1 AND $2 ORDER BY r.id`, pack(b.Number, 0), pack(b.Number, lastRow)) {
			var drawn Sampled
			scan(&drawn.Row, &drawn.Answer, &drawn.Blind)
			drawn.Row &= lastRow
			a.Sample = append(a.Sample, drawn)
		}
		return nil
	})
	return a, err
}

// isRedoneSince says whether finished rows have been reopened after a revision.
func (s *session) isRedoneSince(b *Batch, revision int64) bool {
	return slices.ContainsFunc(s.history(b), func(e job.Event) bool {
		return e.Revision > revision && (e.Action == job.Retry || e.Action == job.Rewind)
	})
}
