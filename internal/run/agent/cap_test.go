package agent_test

import (
	"context"
	"slices"
	"testing"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

// thinker needs so many tokens for its answer, and refuses a cap above limit in words that no one foresaw.
func thinker(needs, limit int, caps *[]int) model.Model {
	return modeltest.New(func(_ context.Context, request *model.Request) (*model.Response, error) {
		if *caps = append(*caps, request.MaxOutputTokens); request.MaxOutputTokens > limit {
			return nil, &model.Error{Fault: model.Rejected, Status: 400, Message: "Nope."}
		}
		response := modeltest.Text(valid)
		if response.Usage = (&model.Usage{InputTokens: 10, OutputTokens: int64(min(needs, request.MaxOutputTokens))}); needs > request.MaxOutputTokens {
			response.Stop = model.Truncated
		}
		return response, nil
	})
}

func TestTheCapAdapts(t *testing.T) {
	const none = 1 << 30
	dollar := job.Settings{GlobalBudget: job.Budget{CostUSD: new(price.Dollar)}, MaxTurns: new(1)}
	for name, c := range map[string]struct {
		settings     job.Settings
		needs, limit int
		result       string
		calls        int64
		caps         []int
	}{
		"generous with no budget":      {job.Settings{}, 9000, none, valid, 1, []int{25_000}},
		"raised for a longer reply":    {job.Settings{}, 30_000, none, valid, 2, []int{25_000, 128_000}},
		"up to the model's limit":      {job.Settings{}, none, none, job.Truncated, 2, []int{25_000, 128_000}},
		"lowered to fit a budget":      {dollar, 9000, none, valid, 3, []int{1562, 6250, 25_000}},
		"kept when the user set it":    {job.Settings{MaxOutputTokens: new(500)}, 9000, none, job.Truncated, 1, []int{500}},
		"lowered when it is refused":   {job.Settings{}, 100, 8192, valid, 1, []int{25_000, 4096}},
		"raised as far as it is taken": {job.Settings{}, 6000, 8192, valid, 2, []int{25_000, 4096, 32_768, 16_384, 8192}},
		"and no further":               {job.Settings{}, 6000, 4096, job.Truncated, 1, []int{25_000, 4096, 32_768, 16_384, 8192}},
	} {
		bubble(t, name, func(t *testing.T) {
			var caps []int
			newDesk(t, thinker(c.needs, c.limit, &caps), c.settings).expect(c.result, 1, c.calls)
			if !slices.Equal(caps, c.caps) {
				t.Errorf("the caps were %v, not %v", caps, c.caps)
			}
		})
	}
}
