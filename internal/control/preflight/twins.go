package preflight

import (
	"hash/maphash"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// stepShift leaves a pair's lower bits to the size of its row.
const stepShift = 48

// twins counts the rows whose first prompt to be paid for is that of an earlier row. It may be nil.
type twins struct {
	seed   maphash.Seed
	sorter *extsort.Sorter
}

// unpaid is where a row first needs a call. step is nil if it needs none.
type unpaid struct {
	step *pipeline.Step
	// question is nil for a prompt that no other row's answer can serve.
	question []byte
}

func (t *twins) add(first unpaid, size int) error {
	if t == nil || first.question == nil {
		return nil
	}
	step := uint64(first.step.Index)
	return problem.Default(problem.Store, t.sorter.Add(extsort.Pair{Key: maphash.Bytes(t.seed, first.question) + step, Value: step<<stepShift | uint64(size)}))
}

// count adds the twins to what needs no call, if they are to share answers.
func (t *twins) count(p *Preflight) error {
	if t == nil {
		return nil
	}
	var last *uint64
	for pair, err := range t.sorter.Sorted() {
		if err != nil {
			return problem.Default(problem.Store, err)
		}
		if last == nil || *last != pair.Key {
			last = &pair.Key
			continue
		}
		if p.Reuse.Duplicates++; !p.Settings.Dedupes() {
			continue
		}
		if p.Reuse.bySteps[int(pair.Value>>stepShift)]++; len(p.pipeline.Prompts) == 1 {
			p.Reuse.spareRow(int(pair.Value & (1<<stepShift - 1)))
		}
	}
	return nil
}
