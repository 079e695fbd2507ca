//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"
)

// limit is a provider's bucket of requests or tokens, which holds a second's worth.
type limit struct {
	// unit is "requests" or "tokens".
	unit string
	// perSecond is the limit for the first half of the rows, and for the second.
	perSecond [2]float64
	rows      int
}

// bucket enforces a limit, and keeps count of what it could have let through.
type bucket struct {
	limit
	advertised bool

	mu                   sync.Mutex
	filled               time.Time
	level, offered, used float64
	admitted, refused    int
}

func (k *bucket) admit(header http.Header, tokens int) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	rate, need, now := k.perSecond[min(2*k.admitted/k.rows, 1)], 1.0, time.Now()
	if k.unit == "tokens" {
		need = float64(tokens)
	}
	capacity := max(rate, need)
	gained := capacity
	if !k.filled.IsZero() {
		gained = now.Sub(k.filled).Seconds() * rate
	}
	k.filled, k.level, k.offered = now, min(k.level+gained, capacity), k.offered+gained

	fits := k.level >= need
	if fits {
		k.level, k.used, k.admitted = k.level-need, k.used+need, k.admitted+1
	} else {
		k.refused++
	}
	if k.advertised {
		header.Set("X-Ratelimit-Limit-"+k.unit, fmt.Sprint(int(60*rate)))
		header.Set("X-Ratelimit-Remaining-"+k.unit, fmt.Sprint(int(k.level)))
		if !fits {
			header.Set("Retry-After-Ms", fmt.Sprint(1+int(1000*(need-k.level)/rate)))
		}
	}
	return fits
}

// BenchmarkLimits runs jobs with no settings against limits that are given in headers, or shown only by refusals.
func BenchmarkLimits(b *testing.B) {
	for _, c := range []struct {
		name string
		limit
	}{
		{"requests", limit{"requests", [2]float64{200, 200}, 6000}},
		{"tokens", limit{"tokens", [2]float64{20_000, 20_000}, 4000}},
		{"30-a-minute", limit{"requests", [2]float64{0.5, 0.5}, 60}},
		{"halved", limit{"requests", [2]float64{200, 100}, 6000}},
		{"doubled", limit{"requests", [2]float64{100, 200}, 6000}},
	} {
		for _, how := range []string{"advertised", "hidden"} {
			b.Run(c.name+"/"+how, func(b *testing.B) {
				k, provider := &bucket{limit: c.limit, advertised: how == "advertised"}, startProvider(b, 400*time.Millisecond, nil)
				provider.admit = k.admit
				wholeJob(b, provider, c.rows)
				b.ReportMetric(100*k.used/k.offered, "%-used")
				b.ReportMetric(100*float64(k.refused)/float64(k.refused+k.admitted), "%-refused")
			})
		}
	}
}

// BenchmarkQueueingServer is against one that refuses nothing and works on a few calls at a time, as local servers do.
func BenchmarkQueueingServer(b *testing.B) {
	const rows, slots, work = 1200, 8, 250 * time.Millisecond
	var mu sync.Mutex
	var longest time.Duration
	working, provider := make(chan struct{}, slots), startProvider(b, 0, nil)
	provider.admit = func(http.Header, int) bool {
		arrived := time.Now()
		working <- struct{}{}
		time.Sleep(work)
		<-working
		mu.Lock()
		defer mu.Unlock()
		longest = max(longest, time.Since(arrived))
		return true
	}
	took := wholeJob(b, provider, rows)
	b.ReportMetric(100*(rows*work/slots).Seconds()/took.seconds, "%-used")
	b.ReportMetric(float64(longest)/float64(work), "longest-call/work")
}
