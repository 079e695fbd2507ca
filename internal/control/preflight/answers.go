package preflight

import (
	"context"
	"slices"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// answers says which of earlier batches' answers a job can take.
type answers struct {
	store    Ledger
	settings job.Settings
	// before is the number of the batch that asks.
	before int64
	// keys are those of the steps that can reuse answers, by index, or nil if no earlier batch has any.
	keys map[int]pipeline.ReuseKeys
	// packedPilot has, in order, the rows that take no plain answer where a step packs.
	packedPilot []int64
}

func (s *Service) earlierAnswers(ctx context.Context, p *Preflight, before int64) (a answers, err error) {
	if p.pipeline.Plan.Fresh || !p.canReuse() {
		return a, nil
	}
	if found, err := s.Store.IndexAnswers(ctx, before, p.pipeline.Plan.ModelNames()); !found {
		return a, err
	}
	a = answers{store: s.Store, settings: p.Settings, before: before, keys: map[int]pipeline.ReuseKeys{}}
	for _, step := range p.pipeline.Steps {
		if p.isReusable(step) {
			a.keys[step.Index] = step.Prompt.ReuseKeys(p.targets[step.Prompt.Model])
		}
	}
	if p.request.Pilot > 0 && p.pipeline.PackRows() > 1 {
		from := lifecycle.Population{Pipeline: p.pipeline, Dataset: p.Dataset.Dataset, Rows: p.Rows, Skipped: p.Skipped}
		a.packedPilot, err = s.Lifecycle.DrawRows(ctx, from, p.request.Pilot, p.request.Draw)
	}
	return a, err
}

// find returns a row's earlier answer at a step, or nil. passedOver says that the row will not take it.
func (a answers) find(ctx context.Context, step *pipeline.Step, row job.Row, question string, files []byte) (found *ledger.Answer, passedOver bool, _ error) {
	keys, reusable := a.keys[step.Index]
	if !reusable {
		return nil, false, nil
	}
	_, inPilot := slices.BinarySearch(a.packedPilot, row.Number)
	for key, packed := range keys.Candidates(question, pipeline.Repeats(row, a.settings), files) {
		switch answer, err := a.store.Answer(ctx, a.before, key); {
		case err != nil:
			return nil, false, err
		case !step.Prompt.Takes(answer):
		case inPilot && step.Prompt.Packs() && !packed:
			found = answer
		default:
			return answer, false, nil
		}
	}
	return found, found != nil, nil
}
