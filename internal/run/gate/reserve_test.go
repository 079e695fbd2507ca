package gate_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/run/gate/gatetest"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

// reserveInTurn sends the texts one after another under a budget of $10, with a cap that adapts, and returns what each reserved.
func reserveInTurn(t *testing.T, texts []string, reply func(*model.Request) (*model.Usage, error)) (reserved []ledger.Tally, books ledger.Books) {
	batch := gatetest.Start(t, len(texts), job.Settings{GlobalBudget: job.Budget{CostUSD: new(10 * price.Dollar)}})
	route := batch.Route(modeltest.New(func(_ context.Context, request *model.Request) (response *model.Response, err error) {
		response = modeltest.Text("fine")
		response.Usage, err = reply(request)
		return response, err
	}), model.Traits{})
	for i, text := range texts {
		j, _ := batch.Journal(i + 1)
		call := callOf("", text)
		call.Request.MaxOutputTokens, call.Input = 0, forecast.Measure(call.Request, model.Traits{}, 0)
		entry, _, err := route.Call(t.Context(), j, call)
		if err != nil || j.Commit() != nil {
			t.Fatal(err)
		}
		reserved = append(reserved, entry.Reserved)
	}
	return reserved, batch.Stored().Books
}

func TestReservationsShrinkToWhatRepliesHaveShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		instructions, dense := strings.Repeat("Long instructions. ", 400), strings.Repeat("#", 500)
		texts := []string{instructions + "one"}
		for range 20 {
			texts = append(texts, instructions+"another")
		}
		reserved, _ := reserveInTurn(t, append(texts, instructions+dense), func(request *model.Request) (*model.Usage, error) {
			text := request.Messages[0].Text
			return &model.Usage{InputTokens: int64(len(instructions)/4 + len(text) - len(instructions)), OutputTokens: 100}, nil
		})
		first, usual, densest := reserved[0], reserved[20], reserved[21]
		if first.Input < 7600 || first.Output != job.GenerousCap || usual.Input > 2050 || usual.Output < 200 || usual.Output > 250 || densest.Input < 2400 {
			t.Errorf("the first call reserved %+v, a later one %+v, and one with a token for each byte of its row %+v", first, usual, densest)
		}
	})
}

func TestRepliesWithNoEndAreNotFollowedFar(t *testing.T) {
	for name, c := range map[string]struct {
		budget job.Budget
		want   []int
	}{
		"with no budget": {job.Budget{}, []int{128_000, 12_500}},
		"with one":       {job.Budget{CostUSD: new(price.Dollar)}, []int{12_500}},
	} {
		bubble(t, name, func(t *testing.T) {
			var caps []int
			batch := gatetest.Start(t, 3, job.Settings{GlobalBudget: c.budget})
			route := batch.Route(modeltest.New(func(_ context.Context, request *model.Request) (*model.Response, error) {
				caps = append(caps, request.MaxOutputTokens)
				return &model.Response{Stop: model.Truncated, Usage: &model.Usage{InputTokens: 10, OutputTokens: int64(request.MaxOutputTokens)}}, nil
			}), model.Traits{})
			var err error
			for row, cutAt := range []int64{25_000, 4096, 12_500} {
				j, _ := batch.Journal(row + 1)
				call := callOf("", "loop")
				call.Request.MaxOutputTokens, call.CutAt = 0, cutAt
				if _, _, err = route.Call(t.Context(), j, call); j.Commit() != nil {
					t.Fatal("the call was not recorded")
				}
			}
			if fault, _ := errors.AsType[*job.Fault](err); fault == nil || fault.Code != job.Truncated || !slices.Equal(caps, c.want) {
				t.Errorf("the caps were %v, not %v, and the last row ended with %v", caps, c.want, err)
			}
		})
	}
}

func TestAReportedCostIsBookedAndRaisesLaterReservations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// It is listed at $0.0006.
		reserved, books := reserveInTurn(t, []string{"a", "b"}, func(request *model.Request) (*model.Usage, error) {
			if want := (model.Price{Input: 1, Output: 5}); request.MaxPrice == nil || *request.MaxPrice != want {
				t.Errorf("the highest price was %v, not %v", request.MaxPrice, want)
			}
			return &model.Usage{InputTokens: 100, OutputTokens: 100, CostUSD: new(0.0078)}, nil
		})
		second := reserved[1]
		listed := gate.Worst(&price.Rates{Input: price.Dollar, Output: 5 * price.Dollar}, second.Input, second.Output)
		if books.Used.Cost != 15_600_000 || second.Cost != 13*listed.Cost {
			t.Errorf("%d was booked, and the second call reserved %d where %d is listed", books.Used.Cost, second.Cost, listed.Cost)
		}
	})
}

func TestCallsAreStreamedOnceAGatewayHasCutOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, books := reserveInTurn(t, []string{"a", "b", "c"}, func(request *model.Request) (*model.Usage, error) {
			if !request.Stream {
				return nil, &model.Error{Fault: model.Transient, Status: 524, MaybeBilled: true}
			}
			return &model.Usage{InputTokens: 10, OutputTokens: 10}, nil
		})
		if books.Used.Calls != 3 || books.Unconfirmed.Calls != 1 {
			t.Errorf("the books are %+v", books)
		}
	})
}
