package cluster

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestSharesAddUpToTheLimitAndFitTheSlots(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		limit, offered := 1+random.IntN(300), 0
		members := make([]ledger.Member, 1+random.IntN(12))
		for i := range members {
			members[i] = ledger.Member{Worker: fmt.Sprint(i), Slots: random.IntN(60)}
			offered += members[i].Slots
		}
		sum := 0
		for _, m := range members {
			own := divide(limit, members, m.Worker).own
			fair := float64(min(limit, offered)*m.Slots) / float64(max(offered, 1))
			if sum += own; own > m.Slots || float64(own) >= fair+1 || float64(own) <= fair-1 {
				t.Fatalf("%v gets %d of %d among %v", m, own, limit, members)
			}
		}
		if sum != min(limit, offered) {
			t.Fatalf("%v get %d of %d", members, sum, limit)
		}
	}
}

func TestPartitionsFitTheWork(t *testing.T) {
	batch := func(total, done, next int64, each time.Duration) *ledger.Batch {
		return &ledger.Batch{Status: ledger.Status{
			Counts: job.Counts{Total: total, Succeeded: done, Pending: total - done}, NextRow: next,
			Books: ledger.Books{Used: ledger.Tally{Time: time.Duration(done) * each}},
		}}
	}
	for name, c := range map[string]struct {
		batch *ledger.Batch
		rows  int64
	}{
		"one wave until something is known": {batch(1e6, 0, 1, 0), 100},
		"a second's worth of quick rows":    {batch(1e6, 1000, 1001, 200*time.Millisecond), 500},
		"one wave of slow rows":             {batch(1e6, 1000, 1001, time.Minute), 100},
		"a bound for instant rows":          {batch(1e6, 1000, 1001, 0), 2000},
		"small at the end":                  {batch(1e6, 1e6-80, 1e6-79, time.Second), 10},
		"wide where one row in 100 is left": {batch(1e6, 990_000, 1, time.Second), 10_000},
	} {
		if rows := (division{own: 100, total: 400, active: 4}).partitionRows(c.batch, 1); rows != c.rows {
			t.Errorf("%s: %d rows, not %d", name, rows, c.rows)
		}
	}
}
