package preflight

import (
	"context"
	"fmt"

	"github.com/tranche/tranche/internal/agree"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/embedding"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// checkAgreement refuses what agree cannot do with these rows and models, and words what it will.
func (s *Service) checkAgreement(_ context.Context, p *Preflight) error {
	plan := p.pipeline.Plan
	if plan.Agree == nil {
		return nil
	}
	if p.Rows > agree.MaxRows {
		return problem.New(problem.InvalidJob, "`--agree` takes at most %s; split the table", text.Count(agree.MaxRows, "row"))
	}
	own, guesser := p.targets[plan.Model], "a classifier on this machine"
	if target := p.targets[plan.Embed]; target != nil && !target.Embeds {
		return problem.New(problem.InvalidJob, "%s makes no embeddings; give `--embed` a model of %s", plan.Embed, embedding.Providers)
	}
	if plan.Helper() == plan.Model {
		return problem.New(problem.InvalidJob, "%s is the job's own model; give `--first` a cheaper one, or `--embed` one that makes embeddings", plan.Model)
	}
	if first := p.targets[plan.First]; first != nil {
		if guesser = first.Traits.Name; first.Rates != nil && own.Rates != nil && first.Rates.Input >= own.Rates.Input && first.Rates.Output >= own.Rates.Output {
			p.warn("%s is priced no lower than %s, so `--first` is unlikely to save anything", guesser, own.Traits.Name)
		}
	}
	goal := agree.Goal{Target: float64(*plan.Agree), Risk: float64(plan.AcceptedRisk())}
	if !goal.Fits(int(p.Rows - p.Dataset.InvalidRows - p.Skipped)) {
		p.Promise = "this will be a plain run: " + agree.TooSmall
		return nil
	}
	p.Promise = fmt.Sprintf("at least %s of the answers will equal %s's own, with %s confidence; %s answers the easy rows. The forecast is that of a plain run",
		*plan.Agree, own.Traits.Name, job.Share(1)-plan.AcceptedRisk(), guesser)
	if p.Settings.UsesBatchAPI() {
		p.Promise += ", and the provider's batch is waited for in up to five rounds"
	}
	return nil
}
