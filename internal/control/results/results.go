// Package results reads what batches have produced: items, reports, scores, comparisons and activity.
package results

import (
	"sync"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
)

// Service reads results. It is safe for concurrent use.
type Service struct {
	Store   *ledger.Store
	Config  *config.Config
	Batches *batches.Service

	// counted holds a *countedRows by batch UID.
	counted sync.Map
}
