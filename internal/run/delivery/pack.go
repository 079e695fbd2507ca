package delivery

import (
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/run/agent"
)

// packStrikes is how often a pack is submitted before it is split, which costs less time than finding out whose the fault is.
const packStrikes = 2

// judgePack gives each row of a pack its answer, or the reason to ask it again.
func (r *collection) judgePack(members []*ledger.Settling, turn *transcript.Turn) {
	prompt := r.pipeline.All[members[0].Step].Prompt
	tasks := make([]agent.Task, len(members))
	for i, m := range members {
		tasks[i].Row = m.Item.Data
	}
	for i, verdict := range agent.JudgePack(prompt, tasks, turn) {
		m := members[i]
		if verdict.Record(m.Entry, m.ReuseKey); verdict.Fault == nil && r.endsWithAnswer() {
			r.finishItem(m)
		}
	}
}
