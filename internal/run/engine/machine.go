package engine

import (
	"context"
	"os"
	"reflect"
	"slices"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/tool"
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

// CheckMachine refuses a batch whose attachments are out of this machine's reach, so that it is left to other workers.
func (r *Run) CheckMachine() error {
	if b := r.batch; r.pipeline.Plan.AttachmentRoot != "" && !b.Attached && !b.IsAtHome() {
		return problem.New(problem.InvalidJob, "the attachments of batch %s are only on %s; store them by typing its create or run command there again", b.ID, b.Home)
	}
	return nil
}

// checkFolders refuses a batch whose every row would fail for lack of a folder.
func (r *Run) checkFolders() error {
	const advice = "which this machine lacks; bring it back or, if it has moved, type the batch's run command in its new place"
	plan := r.pipeline.Plan
	isGone := func(folder string) bool {
		_, err := os.Stat(folder)
		return folder != "" && err != nil
	}
	if !r.batch.Attached && r.batch.IsAtHome() && isGone(plan.AttachmentRoot) {
		return problem.New(problem.InvalidJob, "the attachments of batch %s are in the folder %s, %s", r.batch.ID, plan.AttachmentRoot, advice)
	}
	for _, step := range r.pipeline.All {
		if step.Kind == job.RunStep && r.pipeline.Access() == tool.NoWorkspace && isGone(plan.WorkDir) {
			return problem.New(problem.InvalidJob, "step %q runs in the folder %s, %s", step.Name, plan.WorkDir, advice)
		}
	}
	return nil
}

// checkModels refuses to mix, in one batch, the answers of a profile before and after it
// was edited. While the batch keeps no answer, a profile may be mended, and the plan follows.
func (r *Run) checkModels(ctx context.Context) error {
	for name, then := range r.pipeline.Plan.Models {
		route := r.routes[name]
		if route == nil {
			continue
		}
		now := job.ResolvedModel{Name: route.Target.Traits.Name, Params: route.Target.Params}
		if sameModel(now, then) {
			continue
		}
		if !r.batch.IsAtHome() {
			return problem.New(problem.InvalidConfig, "profile %q has another model or other parameters here than on %s, where it is %s; make them the same", name, r.batch.Home, then.Name)
		}
		_, err := r.Store.AmendPlan(ctx, r.batch, func(plan *job.Plan, b *ledger.Batch) error {
			if books := b.Books; b.Counts.Succeeded+b.Counts.Reused+books.Live.Calls+books.Parked.Calls > 0 || !r.pipeline.Single && books.Used.Calls > 0 {
				return problem.New(problem.InvalidConfig, "profile %q has another model or other parameters than when batch %s ran on %s; "+
					"change it back, or start a new batch", name, b.ID, then.Name)
			}
			plan.Models[name] = now
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// followServers notes a model's new address. If the batch has answers from the old one, the new one must serve the same model.
func (r *Run) followServers(ctx context.Context) error {
	for name, then := range r.pipeline.Plan.Addresses {
		route := r.routes[name]
		if route == nil || route.Target.Traits.Address == then {
			continue
		}
		reply, err := r.Store.FirstReply(ctx, r.batch, route.Target.Traits.Name)
		if err != nil {
			return err
		}
		if route.ExpectModelOf(reply); !r.batch.IsAtHome() {
			continue
		}
		if _, err = r.Store.AmendPlan(ctx, r.batch, func(plan *job.Plan, b *ledger.Batch) error {
			if now := route.Target.Traits.Address; reply == nil && b.Counts.Succeeded == 0 {
				plan.Addresses[name] = now
			} else if !slices.Contains(plan.MovedTo, now) {
				plan.MovedTo = append(plan.MovedTo, now)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func sameModel(a, b job.ResolvedModel) bool {
	if len(a.Params.Extra)+len(b.Params.Extra) == 0 {
		a.Params.Extra, b.Params.Extra = nil, nil
	}
	return reflect.DeepEqual(a, b)
}
