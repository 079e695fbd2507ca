package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/wait"
)

// Submission is parked calls that go to a provider's batch API together. It is
// recorded before it is sent, and removed once all of its calls are settled.
type Submission struct {
	Number  int64  `json:"-"`
	Profile string `json:"profile"`
	// Requests is how many calls it was sent with, and Calls how many are parked in it now.
	Requests int64 `json:"requests"`
	Calls    int64 `json:"calls"`
	// Token and Began are set when it may be sent. Stopped is a time after which
	// nothing more of it was, if the provider's reply did not come.
	Token   string    `json:"token,omitempty"`
	Began   time.Time `json:"began,omitzero"`
	Stopped time.Time `json:"stopped,omitzero"`
	// ID is the provider's, and "" until it is known to have taken the submission.
	ID string `json:"id,omitempty"`
	// Done counts the requests that the provider last reported as run.
	Done int64 `json:"done,omitempty"`
	// Dropped says that its items were cancelled.
	Dropped bool `json:"dropped,omitempty"`
	// Missed says that the user has been told that the provider does not have it.
	Missed bool `json:"missed,omitempty"`
	// Live is the profile's rate limits for live calls, as far as they were known.
	Live Pace `json:"live,omitzero"`
}

// Pace is rate limits for each second. One that is unknown is 0.
type Pace struct {
	Calls  float64 `json:"calls,omitempty"`
	Tokens float64 `json:"tokens,omitempty"`
}

func (s *session) submissions(where string, args ...any) (found []*Submission) {
	for scan := range s.rows("SELECT number, details FROM submissions WHERE "+where+" ORDER BY number", args...) {
		sub, details := &Submission{}, []byte(nil)
		scan(&sub.Number, &details)
		s.decode(details, sub)
		found = append(found, sub)
	}
	return found
}

func (s *session) saveSubmission(sub *Submission) {
	s.exec("UPDATE submissions SET details = $2 WHERE number = $1", sub.Number, s.encode(sub))
}

// markDropped says of all of a batch's submissions whether their items are cancelled.
func (s *session) markDropped(b *Batch, dropped bool) {
	for _, sub := range s.submissions("batch = $1", b.Number) {
		sub.Dropped = dropped
		s.saveSubmission(sub)
	}
}

// Unsubmitted counts the batch's parked calls that are in none of its submissions.
func (b *Batch) Unsubmitted(all []*Submission) int64 {
	calls := b.Books.Parked.Calls
	for _, sub := range all {
		calls -= sub.Calls
	}
	return calls
}

// Submissions lists a batch's submissions, oldest first.
func (s *Store) Submissions(ctx context.Context, b *Batch) (all []*Submission, err error) {
	err = s.read(ctx, func(r *session) error {
		all = r.submissions("batch = $1", b.Number)
		return nil
	})
	return all, err
}

// IsUnsettled says whether the batch was cancelled while a provider held calls of it, and still does.
func (b *Batch) IsUnsettled() bool { return b.State == job.Cancelled && b.Books.Parked.Calls > 0 }

// UnsettledBatches lists the cancelled batches that have submissions, newest first.
func (s *Store) UnsettledBatches(ctx context.Context) ([]*Batch, error) {
	return s.findBatches(ctx, "number IN (SELECT batch FROM submissions) AND state = $1", string(job.Cancelled))
}

// UnsubmittedProfiles names the profiles of the parked calls that are in no submission.
func (s *Store) UnsubmittedProfiles(ctx context.Context, b *Batch) (profiles []string, err error) {
	err = s.read(ctx, func(r *session) error {
		for scan := range r.rows("SELECT DISTINCT profile FROM parked_calls WHERE submission = 0 AND item BETWEEN $1 AND $2 ORDER BY profile",
			pack(b.Number, 0), pack(b.Number, lastRow)) {
			profiles = append(profiles, "")
			scan(&profiles[len(profiles)-1])
		}
		return nil
	})
	return profiles, err
}

// amend changes a submission as it is stored, and then brings the caller's copy
// up to date. Its error is ErrFenced if another host has closed the submission.
func (s *Store) amend(ctx context.Context, of *Batch, sub *Submission, work func(*session, *project, *Batch, *Submission) error) error {
	var stored []*Submission
	_, err := s.change(ctx, of, func(t *session, p *project, b *Batch) error {
		if stored = t.submissions("number = $1", sub.Number); len(stored) == 0 {
			return ErrFenced
		}
		err := work(t, p, b, stored[0])
		t.saveSubmission(stored[0])
		return err
	})
	if err == nil {
		*sub = *stored[0]
	}
	return err
}

// Amend records what has been learnt of a submission.
func (s *Store) Amend(ctx context.Context, of *Batch, sub *Submission, change func(*Submission)) error {
	return s.amend(ctx, of, sub, func(_ *session, _ *project, _ *Batch, sub *Submission) error {
		change(sub)
		return nil
	})
}

// OpenSubmission records the intent to submit a profile's unsubmitted calls, or
// as many as the limits allow. It sets the Number, Requests, Calls and Began of
// the submission given. Its error is ErrStopped if the batch has moved on from
// the revision that the host was running, or has no such calls.
func (s *Store) OpenSubmission(ctx context.Context, running *Batch, sub *Submission, maxCalls, maxBytes int64) error {
	_, err := s.change(ctx, running, func(t *session, _ *project, b *Batch) error {
		sub.Number = t.nextNumber()
		t.exec("INSERT INTO submissions VALUES ($1, $2, $3)", sub.Number, b.Number, t.encode(sub))
		return nil
	})
	// Filled in short transactions, since each rewrites its calls' requests.
	for after := int64(0); err == nil && sub.Began.IsZero(); {
		var last, bytes int64
		err = s.amend(ctx, running, sub, func(t *session, _ *project, b *Batch, sub *Submission) error {
			before := sub.Calls
			last, bytes = t.fill(b, sub, after, min(maxCalls-sub.Calls, parkedPage), maxBytes)
			if sub.Calls == 0 || b.Revision != running.Revision {
				return ErrStopped
			}
			if sub.Calls-before < parkedPage {
				sub.Requests, sub.Began = sub.Calls, time.Now()
			}
			return nil
		})
		if after, maxBytes = last, maxBytes-bytes; err == nil && !wait.For(ctx, commitGap) {
			err = ctx.Err()
		}
	}
	if errors.Is(err, ErrStopped) {
		if err := s.CloseSubmission(ctx, running, sub); err != nil {
			return err
		}
	}
	return err
}

// fill adds the calls of rows after the one given. It returns the last row added and the bytes of their requests.
func (s *session) fill(b *Batch, sub *Submission, after, maxCalls, maxBytes int64) (last, bytes int64) {
	const unsubmitted = "submission = 0 AND item BETWEEN $1 AND $2 AND profile = $3"
	last = after
	for scan := range s.rows("SELECT item, LENGTH(request) FROM parked_calls WHERE "+unsubmitted+fmt.Sprint(" ORDER BY item LIMIT ", parkedPage),
		pack(b.Number, after+1), pack(b.Number, lastRow), sub.Profile) {
		var item, size int64
		// One call always goes, so that the provider can say what is wrong with it.
		if scan(&item, &size); maxCalls == 0 || bytes+size > maxBytes && last > 0 {
			break
		}
		last, bytes, maxCalls = item&lastRow, bytes+size, maxCalls-1
	}
	sub.Calls += s.exec("UPDATE parked_calls SET submission = $4 WHERE "+unsubmitted, pack(b.Number, after+1), pack(b.Number, last), sub.Profile, sub.Number)
	return last, bytes
}

// Requests yields a submission's requests as they were parked. It holds no transaction in between.
func (s *Store) Requests(ctx context.Context, sub *Submission) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for after := int64(0); ; {
			var page [][]byte
			err := s.read(ctx, func(r *session) error {
				size := 0
				for scan := range r.rows("SELECT item, request FROM parked_calls WHERE submission = $1 AND item > $2 ORDER BY item LIMIT 64", sub.Number, after) {
					var request []byte
					scan(&after, &request)
					if page, size = append(page, request), size+len(request); size > pageBytes {
						break
					}
				}
				return nil
			})
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, request := range page {
				if !yield(request, nil) {
					return
				}
			}
		}
	}
}

// CloseSubmission removes a submission of which the provider has nothing more to
// give. Any calls still in it were not run: they go into a later one, or are
// withdrawn if the batch has stopped or gone live.
func (s *Store) CloseSubmission(ctx context.Context, of *Batch, sub *Submission) error {
	_, err := s.change(ctx, of, func(t *session, p *project, b *Batch) error {
		stored := t.submissions("number = $1", sub.Number)
		if len(stored) == 0 {
			return nil
		}
		t.exec("DELETE FROM submissions WHERE number = $1", sub.Number)
		for calls := stored[0].Calls; calls > 0 && stored[0].Dropped; calls -= parkedPage {
			t.unpark(p, b, sub.Number, job.ItemCancelled, alike(t.parkedCalls(b, sub.Number), withdraw))
		}
		t.exec("UPDATE parked_calls SET submission = 0 WHERE submission = $1", sub.Number)
		if b.State != job.Running || !b.Settings.UsesBatchAPI() {
			t.dropUnsubmitted(p, b, job.ItemPending)
		}
		t.completeIfDone(b)
		return nil
	})
	return err
}
