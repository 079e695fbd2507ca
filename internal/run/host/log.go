package host

import (
	"log/slog"
	"strings"
	"sync"
	"time"
)

// maxWarnings bounds what is remembered of warnings, which may each name another row.
const maxWarnings = 100

// Logging returns an Observer that logs each warning once, and a reason for waiting at most once a minute.
func Logging(log *slog.Logger) Observer { return &logObserver{log: log, warned: map[string]bool{}} }

type logObserver struct {
	log *slog.Logger

	mu     sync.Mutex
	warned map[string]bool
	waited time.Time
}

func (o *logObserver) Waiting(reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.waited) > time.Minute {
		o.waited = time.Now()
		// A provider's words may quote a row, so only tranche's own are logged.
		own, _, _ := strings.Cut(reason, ":")
		// The store's writer calls this, and must not wait for the log's handler.
		go o.log.Info("waiting", "reason", own)
	}
}

func (o *logObserver) Warn(message string) {
	o.mu.Lock()
	isNew := !o.warned[message] && len(o.warned) < maxWarnings
	if isNew {
		o.warned[message] = true
	}
	o.mu.Unlock()
	if isNew {
		o.log.Warn(message)
	}
}
