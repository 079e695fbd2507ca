package ledger

import (
	"context"
	"errors"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// ErrExists is returned by Create when the id is taken.
var ErrExists = errors.New("a batch with this id exists")

// Draft is a batch to create.
type Draft struct {
	ID, Title string
	// Dataset is nil for a library batch, which starts with no items.
	Dataset  *Dataset
	Plan     *job.Plan
	Settings job.Settings
	ToSkip   Skips
	Reusable Reusable
}

// Create stores a batch as ready, at revision 1.
func (s *Store) Create(ctx context.Context, draft Draft) (b *Batch, err error) {
	err = s.write(ctx, func(t *session) error {
		if t.row("SELECT 1 FROM batches WHERE batch_id = $1", draft.ID)(new(int)) {
			return problem.Default(problem.InvalidJob, ErrExists)
		}
		d := draft.Dataset
		if d == nil {
			d = &Dataset{Number: t.nextNumber(), Name: draft.ID, CreatedAt: t.now.UTC()}
			t.exec("INSERT INTO datasets VALUES ($1, NULL, 1, $2)", d.Number, t.encode(d))
		} else if len(t.datasets("number = $1", d.Number)) == 0 {
			return noDataset(d.VersionID)
		}
		b = &Batch{
			Number: t.nextNumber(), ID: draft.ID, UID: NewUID(), Fingerprint: draft.Plan.Fingerprint(d.VersionID), Dataset: d.Number, State: job.Ready,
			Status: Status{
				Title: draft.Title, Kind: draft.Plan.Kind, DatasetVersionID: d.VersionID, Models: draft.Plan.ModelNames(), RunFolder: draft.Plan.RunFolder,
				CreatedAt: t.now.UTC(), Settings: draft.Settings, Counts: job.Counts{Total: d.Rows, Pending: d.Rows}, NextRow: 1, Home: Machine(),
				ToSkip: draft.ToSkip, Reusable: draft.Reusable, WorkedAt: t.now, Rounds: newRounds(draft.Plan),
			},
		}
		t.addEvent(b, job.Event{Action: "create", Settings: &draft.Settings})
		t.exec("INSERT INTO batches VALUES ($1, $2, $3, $4, $5, $6, $7)", b.Number, b.ID, b.UID, b.Fingerprint, b.Dataset, string(b.State), t.encode(&b.Status))
		t.exec("INSERT INTO plans VALUES ($1, $2)", b.Number, t.encode(draft.Plan))
		return nil
	})
	return b, err
}

// Plan returns a batch's definition.
func (s *Store) Plan(ctx context.Context, b *Batch) (*job.Plan, error) {
	plan := &job.Plan{}
	return plan, s.read(ctx, func(r *session) error {
		var data []byte
		if !r.row("SELECT plan FROM plans WHERE batch = $1", b.Number)(&data) {
			return deleted(b)
		}
		r.decode(data, plan)
		return nil
	})
}

// AmendPlan lets change correct a batch's plan, given the batch as it is now. An error of change's leaves all as it was.
func (s *Store) AmendPlan(ctx context.Context, of *Batch, change func(*job.Plan, *Batch) error) (*Batch, error) {
	return s.change(ctx, of, func(t *session, _ *project, b *Batch) error {
		plan, data := &job.Plan{}, []byte(nil)
		t.row("SELECT plan FROM plans WHERE batch = $1", b.Number)(&data)
		if t.decode(data, plan); t.err != nil {
			return t.err
		}
		if err := change(plan, b); err != nil {
			return err
		}
		b.Models, b.RunFolder, b.Fingerprint = plan.ModelNames(), plan.RunFolder, plan.Fingerprint(b.DatasetVersionID)
		if b.Rounds != nil {
			b.Rounds.nameModels(plan)
		}
		t.exec("UPDATE plans SET plan = $2 WHERE batch = $1", b.Number, t.encode(plan))
		t.exec("UPDATE batches SET fingerprint = $2 WHERE number = $1", b.Number, b.Fingerprint)
		return nil
	})
}
