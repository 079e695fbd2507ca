package preflight

import (
	"cmp"
	"context"

	"github.com/tranche/tranche/internal/control/estimate"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func (s *Service) warnOfBudgets(ctx context.Context, p *Preflight, total amounts) error {
	if p.RowsLeft() == 0 {
		return nil
	}
	if !p.BudgetFit.Item {
		p.warn("the forecast for an item is over its budget of %s, so items may fail with item_budget", p.Settings.ItemBudget)
	}
	if !p.BudgetFit.Global {
		p.warn("the forecast is over the budget of %s; the batch pauses when that is spent, and can be resumed with a higher one", p.Settings.GlobalBudget)
	}
	p.noteReservation()
	if s.Config.ProjectBudget.IsZero() || p.batch != nil {
		return nil
	}
	books, err := s.Store.ProjectBooks(ctx)
	spent := books.Spent()
	total = amounts{
		total.tokens + float64(spent.Tokens()), total.calls + float64(spent.Calls),
		total.dollars + price.USD(spent.Cost).Dollars(), total.seconds + spent.Time.Seconds(),
	}
	if !total.fits(s.Config.ProjectBudget, 1) {
		p.warn("the forecast is over what is left of project_budget (%s)", s.Config.ProjectBudget)
	}
	return err
}

// fits says whether the amounts are within this many times a budget.
func (a amounts) fits(budget job.Budget, times float64) bool {
	times *= 1 + 1e-9
	return (budget.Tokens == nil || a.tokens <= float64(*budget.Tokens)*times) &&
		(budget.ModelCalls == nil || a.calls <= float64(*budget.ModelCalls)*times) &&
		(budget.CostUSD == nil || a.dollars <= budget.CostUSD.Dollars()*times) &&
		(budget.ActiveSeconds == nil || a.seconds <= *budget.ActiveSeconds*times)
}

// noteReservation warns of a budget that the forecast may fit, but that lets no call be sent.
func (p *Preflight) noteReservation() {
	// An item's budget lowers the output cap, and with it what a call reserves.
	if each := p.Settings.ItemBudget; each.Tokens != nil || each.CostUSD != nil || p.Reuse.Paid == 0 {
		return
	}
	// A cap that adapts is lowered until the first call fits.
	if budget, outputCap := p.Settings.GlobalBudget, cmp.Or(p.Settings.OutputCap(), 2*job.MinFittedCap); !p.reservation(outputCap).fits(budget, 1) {
		p.warn("the budget of %s has no room for the worst case of one call, whose reply may run to %s, so the batch would pause before it; "+
			"raise the budget, or lower `--max-output-tokens`", budget, text.Count(outputCap, "token"))
	}
}

// reservation is about what the dearest of a job's calls reserves, for rows of the usual length. Its calls are those of one row.
func (p *Preflight) reservation(outputCap int) (worst amounts) {
	for _, step := range p.pipeline.Steps {
		if step.Kind != job.PromptStep {
			continue
		}
		target := p.targets[step.Prompt.Model]
		rows := p.packRows(step.Prompt, step.Prompt.Pack)
		input := estimate.FixedBound(step.Prompt, target, p.attached) + int64(p.rowBytes(step.Prompt))
		if rows > 1 {
			input = p.emptyPack(step.Prompt).Bound + int64(rows*p.lineBytes(step.Prompt))
		}
		worst.calls = max(worst.calls, 1/float64(rows))
		worst.tokens = max(worst.tokens, float64(input)+float64(outputCap))
		if target.Rates != nil {
			worst.dollars = max(worst.dollars, ratesOf(target, p.Settings).Ceiling(input, int64(outputCap)).Dollars())
		}
	}
	return worst
}

// BudgetFit says whether the forecast fits each budget.
type BudgetFit struct {
	Item   bool `json:"item"`
	Global bool `json:"global"`
}

// ratesOf is the price of most of a batch's calls to a model.
func ratesOf(target *config.Target, settings job.Settings) *price.Rates {
	if settings.UsesBatchAPI() {
		return target.Rates.Batch()
	}
	if settings.UsesFlex() && target.Flex {
		return target.Rates.Flex()
	}
	return target.Rates
}
