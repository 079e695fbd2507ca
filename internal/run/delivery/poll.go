package delivery

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// A submission is asked after at intervals of a quarter of the time waited so far, within these bounds.
const (
	firstPoll = 100 * time.Millisecond
	maxPoll   = time.Minute
)

// watch is what a host keeps of a submission between passes.
type watch struct {
	// since is when the present wait began, and next when to ask again.
	since, next time.Time
	trouble     trouble
	// alone says that the batch had no other submission in the provider's queue when it was sent.
	alone bool
	// recalling is set once it is to end early, and recalled once the provider has been told.
	recalling, recalled bool
}

func (d *deliverer) watch(sub *ledger.Submission) *watch {
	if d.watches[sub.Number] == nil {
		d.watches[sub.Number] = &watch{since: time.Now(), alone: len(d.open) == 1}
	}
	return d.watches[sub.Number]
}

// advance takes a submission's next step, if that is due.
func (d *deliverer) advance(ctx context.Context, sub *ledger.Submission) error {
	switch {
	case sub.Began.IsZero():
		// Its host died while filling it.
		return d.close(ctx, sub)
	case sub.Calls == 0:
		return d.finish(ctx, sub)
	case d.stop.Err() != nil || d.batch.State != job.Running && !sub.Dropped:
		return nil
	}
	l, err := d.lane(ctx, sub.Profile)
	if err != nil {
		return err
	}
	w := d.watch(sub)
	if d.recalls(sub) && !w.recalling {
		*w = watch{since: time.Now(), alone: w.alone, recalling: true}
	}
	if time.Now().Before(w.next) || w.trouble.isWaiting() {
		return nil
	}
	if sub.ID == "" {
		err = d.find(ctx, l, sub)
	} else {
		err = d.poll(ctx, l, sub, w)
	}
	w.next = time.Now().Add(min(max(time.Since(w.since)/4, firstPoll), maxPoll))
	fault, _ := errors.AsType[*model.Error](err)
	switch {
	case err == nil:
		l.connected, w.trouble = true, trouble{}
		return nil
	case fault != nil && fault.Fault == batchapi.Gone:
		return d.miss(ctx, l, sub, fault)
	}
	// The provider works on meanwhile, so nothing is lost by waiting out a long outage.
	return l.endure(&w.trouble, err, l.Limits().Window)
}

// find resolves a submission that the provider may or may not have taken.
func (d *deliverer) find(ctx context.Context, l *lane, sub *ledger.Submission) error {
	if sub.Stopped.IsZero() {
		if err := d.Store.Amend(ctx, d.batch, sub, func(sub *ledger.Submission) { sub.Stopped = time.Now() }); err != nil {
			return err
		}
	}
	intent := batchapi.Intent{Token: sub.Token, Requests: int(sub.Requests), Began: sub.Began, Stopped: sub.Stopped}
	for _, other := range d.open {
		if other.ID != "" {
			intent.Others = append(intent.Others, other.ID)
		}
	}
	timed, cancel := context.WithTimeout(ctx, transferTime)
	defer cancel()
	switch status, finding, err := l.Find(timed, intent); {
	case err != nil:
		return err
	case finding == batchapi.Found:
		return d.adopt(ctx, l, sub, status.ID)
	case finding == batchapi.Absent:
		return d.close(ctx, sub)
	}
	return nil
}

func (d *deliverer) poll(ctx context.Context, l *lane, sub *ledger.Submission, w *watch) error {
	timed, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	var cancelErr error
	if d.recalls(sub) && !w.recalled {
		cancelErr = l.Cancel(timed, sub.ID)
		w.recalled = cancelErr == nil
	}
	status, err := l.Poll(timed, sub.ID)
	switch done := int64(status.Answered + status.Failed); {
	case err != nil:
		return err
	case status.Ended && status.Fault != nil && status.Fault.Fault == batchapi.QueueFull:
		if err := d.finish(ctx, sub); err != nil {
			return err
		}
		return l.didNotFit(sub, w.alone, status.Fault)
	case status.Ended:
		return d.collect(ctx, l, sub, status)
	case done != sub.Done || sub.Missed:
		return d.Store.Amend(ctx, d.batch, sub, func(sub *ledger.Submission) { sub.Done, sub.Missed = done, false })
	}
	if fault, refused := errors.AsType[*model.Error](cancelErr); refused && fault.Status/100 == 4 {
		// Providers refuse to cancel a submission that is about to end, or is being cancelled already.
		return nil
	}
	return cancelErr
}

// miss deals with a submission that the provider does not know. A key of another
// account would look the same, so the user is told once before it is written off.
func (d *deliverer) miss(ctx context.Context, l *lane, sub *ledger.Submission, fault *model.Error) error {
	if !sub.Missed {
		if err := d.Store.Amend(ctx, d.batch, sub, func(sub *ledger.Submission) { sub.Missed = true }); err != nil {
			return err
		}
		return halt(job.PausedBadRequest, "%s does not have the results of its batch %s (%s); check that the key and the address are those that it was "+
			"submitted with. If they are, go on as you are: its %s will be given up, and stay charged at their worst case",
			l.name, sub.ID, fault, text.Count(sub.Calls, "call"))
	}
	d.Observer.Warn(fmt.Sprintf("the results of the provider's batch %s are gone, so its calls stay charged at their worst case", sub.ID))
	if err := d.Store.SettleRest(ctx, d.batch, sub, math.MaxInt64, ending(ledger.Lost, "the provider no longer has the result")); err != nil {
		return err
	}
	return d.close(ctx, sub)
}

// finish clears away a submission that has ended.
func (d *deliverer) finish(ctx context.Context, sub *ledger.Submission) error {
	l, err := d.lane(ctx, sub.Profile)
	if err == nil {
		timed, cancel := context.WithTimeout(ctx, requestTime)
		defer cancel()
		err = l.Tidy(timed, sub.ID)
	}
	if err != nil {
		d.Observer.Warn(fmt.Sprintf("the file of rows that was uploaded for the provider's batch %s could not be deleted: %v", sub.ID, err))
	}
	return d.close(ctx, sub)
}
