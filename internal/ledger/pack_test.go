package ledger

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestSharesAddUpExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		whole := Tally{Input: random.Int64N(1e6), Output: random.Int64N(5), Calls: 1, Time: time.Duration(random.Int64N(1e12)), Cost: random.Int64N(1e13), CacheSaving: -random.Int64N(1e6)}
		weights := make([]int64, 1+random.IntN(1000))
		for i := range weights {
			weights[i] = 1 + random.Int64N(1e7)
		}
		var sum Tally
		for _, share := range whole.Shares(weights) {
			if sum.Add(share); min(share.Input, share.Output, share.Cost) < 0 {
				t.Fatalf("%+v has the share %+v", whole, share)
			}
		}
		if sum != whole {
			t.Fatalf("the shares of %+v add up to %+v", whole, sum)
		}
	}
}
