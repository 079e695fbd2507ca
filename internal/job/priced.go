package job

import "github.com/tranche/tranche/internal/problem"

// CheckPriced refuses a budget in dollars for a model whose price is unknown.
func CheckPriced(modelName string, priced bool, settings Settings, project Budget) error {
	if priced || settings.GlobalBudget.CostUSD == nil && settings.ItemBudget.CostUSD == nil && project.CostUSD == nil {
		return nil
	}
	return problem.New(problem.InvalidJob, "a budget in dollars needs a price, and that of %s is unknown; "+
		"give it a profile with price: {input: …, output: …} in tranche.yaml, or set the budget in tokens or calls", modelName)
}
