package text

import (
	"testing"
	"time"
)

func TestAmountsAreShort(t *testing.T) {
	now := time.Unix(1e9, 0)
	for got, want := range map[string]string{
		Duration(0.0123): "12ms", Duration(0.9999): "1.0s", Duration(59.7): "1m 00s", Duration(3725): "1h 02m", Duration(183600): "2d 3h",
		Rough(0.456): "0.456", Rough(950): "950", Rough(999.7): "1k", Rough(12449): "12.4k", Rough(3_080_000): "3.08M",
		Percent(0): "0%", Percent(1e-9): "0.1%", Percent(0.25): "25.0%", Percent(0.9996): "99.9%", Percent(1): "100%",
		Ago(now.Add(-time.Second), now): "just now", Ago(now.Add(-time.Hour), now): "1 hour ago", Ago(now.Add(-75*time.Hour), now): "3 days ago",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
