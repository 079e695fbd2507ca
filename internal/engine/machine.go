package engine

import (
	"os"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
)

// OnThisMachine returns a batch to give to Start in a cluster. Away from its
// home, its run folder is a temporary one, which tidy removes.
func OnThisMachine(b *ledger.Batch) (local *ledger.Batch, tidy func(), err error) {
	if b.IsAtHome() || b.RunFolder == "" {
		return b, func() {}, nil
	}
	local = new(*b)
	local.RunFolder, err = os.MkdirTemp("", "tranche-runs-")
	return local, func() { _ = os.RemoveAll(local.RunFolder) }, problem.Default(problem.Output, err)
}

// CheckMachine refuses a batch whose rows this machine would fail or answer
// differently than its home would, so that it is left to other workers.
func (r *Run) CheckMachine() error {
	b, plan := r.batch, r.pipeline.Plan
	if b.IsAtHome() {
		return nil
	}
	if plan.AttachmentRoot != "" && !b.Attached {
		return problem.New(problem.InvalidJob, "the attachments of batch %s are only on %s; store them by typing its create or run command there again", b.ID, b.Home)
	}
	for name, then := range plan.Models {
		if route := r.routes[name]; route != nil && !sameModel(job.ResolvedModel{Name: route.Target.Traits.Name, Params: route.Target.Params}, then) {
			return problem.New(problem.InvalidConfig, "profile %q has another model or other parameters here than on %s, where it is %s; make them the same", name, b.Home, then.Name)
		}
	}
	for _, step := range r.pipeline.All {
		if step.Run == "" || r.pool != nil || plan.WorkDir == "" {
			continue
		}
		if _, err := os.Stat(plan.WorkDir); err != nil {
			return problem.New(problem.InvalidJob, "step %q runs in the folder %s, which this machine lacks; create or mount it", step.Name, plan.WorkDir)
		}
	}
	return nil
}
