package job

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/text"
)

// Budget limits spending. A nil field sets no limit.
type Budget struct {
	Tokens        *int64     `json:"tokens,omitempty"`
	ModelCalls    *int64     `json:"model_calls,omitempty"`
	ActiveSeconds *float64   `json:"active_seconds,omitempty"`
	CostUSD       *price.USD `json:"cost_usd,omitempty"`
}

// Over returns base with every limit of b laid over it.
func (b Budget) Over(base Budget) Budget {
	return Budget{
		Tokens:        cmp.Or(b.Tokens, base.Tokens),
		ModelCalls:    cmp.Or(b.ModelCalls, base.ModelCalls),
		ActiveSeconds: cmp.Or(b.ActiveSeconds, base.ActiveSeconds),
		CostUSD:       cmp.Or(b.CostUSD, base.CostUSD),
	}
}

// IsZero says whether the budget sets no limit at all.
func (b Budget) IsZero() bool { return b == Budget{} }

// CountsOutput says whether a call's output cap is reserved against the budget.
func (b Budget) CountsOutput() bool { return b.Tokens != nil || b.CostUSD != nil }

func (b Budget) String() string {
	var limits []string
	if b.CostUSD != nil {
		limits = append(limits, b.CostUSD.String())
	}
	if b.Tokens != nil {
		limits = append(limits, text.Count(*b.Tokens, "token"))
	}
	if b.ModelCalls != nil {
		limits = append(limits, text.Count(*b.ModelCalls, "call"))
	}
	if seconds := b.ActiveSeconds; seconds != nil && *seconds == math.Trunc(*seconds) {
		limits = append(limits, text.Count(int64(*seconds), "active second"))
	} else if seconds != nil {
		limits = append(limits, fmt.Sprintf("%g active seconds", *seconds))
	}
	return cmp.Or(strings.Join(limits, ", "), "none")
}

// CheckPriced refuses a budget in dollars for a model whose price is unknown.
func CheckPriced(modelName string, priced bool, settings Settings, project Budget) error {
	if priced || settings.GlobalBudget.CostUSD == nil && settings.ItemBudget.CostUSD == nil && project.CostUSD == nil {
		return nil
	}
	return problem.New(problem.InvalidJob, "a budget in dollars needs a price, and that of %s is unknown; "+
		"give it with `--price IN,OUT`, in dollars for a million tokens, or set the budget in tokens or calls", modelName)
}

// Commas only as thousands separators: "2,50usd" must not become 250 dollars.
var amountPattern = regexp.MustCompile(`^(\$?)((?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d*)(?:\.\d+)?) ?([km]?) ?(usd|dollars?|\$|tokens?|calls?|seconds?|s|)$`)

// ParseBudget reads amounts such as "5usd", "200000tokens" and "500calls".
func ParseBudget(amounts []string) (Budget, error) {
	var budget Budget
	for _, amount := range amounts {
		one, ok := parseAmount(strings.ToLower(strings.TrimSpace(amount)))
		if !ok {
			return Budget{}, fmt.Errorf("%q is not a budget: write a number and its unit, as in 5usd, 200000tokens, 500calls or 3600seconds", amount)
		}
		if one.Over(budget) != budget.Over(one) {
			return Budget{}, fmt.Errorf("%q repeats a unit: give one budget for each", amount)
		}
		budget = one.Over(budget)
	}
	return budget, nil
}

func parseAmount(amount string) (Budget, bool) {
	parts := amountPattern.FindStringSubmatch(amount)
	if parts == nil || parts[1] == "$" && parts[4] != "" || parts[3]+parts[4] == "ms" {
		return Budget{}, false
	}
	digits := strings.NewReplacer(",", "", "_", "").Replace(parts[2]) + map[string]string{"k": "e3", "m": "e6"}[parts[3]]
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || number > 1e17 {
		return Budget{}, false
	}
	switch strings.TrimSuffix(parts[1]+parts[4], "s") {
	case "usd", "dollar", "$":
		dollars, err := price.Parse(digits)
		return Budget{CostUSD: &dollars}, err == nil
	case "token":
		return Budget{Tokens: new(int64(number))}, number == math.Trunc(number)
	case "call":
		return Budget{ModelCalls: new(int64(number))}, number == math.Trunc(number)
	}
	return Budget{ActiveSeconds: &number}, parts[4] != ""
}
