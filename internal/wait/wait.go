// Package wait lets time pass.
package wait

import (
	"context"
	"time"
)

// For sleeps, and reports whether all of d passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
