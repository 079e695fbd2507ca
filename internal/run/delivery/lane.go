package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Minute
	// minTries keeps one slow failure from counting as an outage.
	minTries = 3
)

// lane is what has been learnt of one profile's batch API.
type lane struct {
	*gate.Service
	name      string
	connected bool
	// refused is submissions that could not be made, and stalled those that came back with nothing.
	refused, stalled trouble
	queue            queue
}

func (d *deliverer) lane(ctx context.Context, profile string) (*lane, error) {
	if l := d.lanes[profile]; l != nil {
		return l, nil
	}
	service, err := d.Gate.Service(ctx, profile)
	if err != nil {
		return nil, err
	}
	d.lanes[profile] = &lane{Service: service, name: profile, queue: queue{size: int64(service.Limits().Requests)}}
	return d.lanes[profile], nil
}

// trouble is a run of faults that waiting may cure.
type trouble struct {
	count       int
	cause       string
	since, next time.Time
}

func (t *trouble) add(fault *model.Error) {
	now := time.Now()
	if t.count == 0 {
		t.since = now
	}
	t.next = now.Add(max(min(firstBackoff<<min(t.count, 16), maxBackoff), fault.Limits.RetryAfter))
	t.count, t.cause = t.count+1, fault.Error()
}

func (t *trouble) isWaiting() bool { return time.Now().Before(t.next) }

// endure returns nil if the step that met err is to be tried again later, and
// otherwise a *gate.Halt or the ledger's own error.
func (l *lane) endure(t *trouble, err error, patience time.Duration) error {
	fault, ok := errors.AsType[*model.Error](err)
	if !ok {
		return err
	}
	l.connected = l.connected || fault.Fault != model.Unreachable
	if halt := l.haltFor(fault); halt != nil {
		return halt
	}
	if !l.connected {
		patience = gate.LongestSearch
	}
	return l.wait(t, fault, patience)
}

// wait adds a fault to a run of them, and gives up with a *gate.Halt once that has lasted too long.
func (l *lane) wait(t *trouble, fault *model.Error, patience time.Duration) error {
	if t.add(fault); t.count < minTries || time.Since(t.since) < patience {
		return nil
	}
	*t = trouble{}
	return halt(job.PausedUnreachable, "the batch API of %s at %s is not getting calls done: %s", l.name, l.Target.Traits.Address, fault)
}

// haltFor judges a fault of a whole submission, which is never a row's own. It returns nil for one that waiting may cure.
func (l *lane) haltFor(fault *model.Error) error {
	verdict := gate.Judge(l.name, fault)
	if verdict == nil || fault.Fault == model.Unauthorized || fault.Fault == model.NoQuota {
		return verdict
	}
	return halt(job.PausedBadRequest, "the batch API of %s refused: %s; check that the model takes batches, or use --delivery live", l.name, fault)
}

func halt(code, format string, args ...any) error {
	return &gate.Halt{Fault: job.Fault{Code: code, Message: fmt.Sprintf(format, args...)}}
}
