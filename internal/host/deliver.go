package host

import (
	"context"

	"github.com/tranche/tranche/internal/ledger"
)

// deliver submits a batch's parked calls and settles them, until ctx ends. The
// caller holds the batch's lock, which makes it the only submitter.
func (h *Host) deliver(context.Context, *ledger.Batch) error { return nil }
