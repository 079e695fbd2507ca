package ledger

import (
	"context"
	"time"
)

// DelayLife is how long a note of a delay is believed. Its host renews it sooner, unless it has died.
const DelayLife = 15 * time.Second

// Observed is what a batch's calls have shown, kept for its later runs and for other processes.
type Observed struct {
	// LongestReply is in output tokens.
	LongestReply int64 `json:"longest_reply,omitempty"`
	// Markup is the highest ratio of a reported cost to the listed price, if that was above 1.
	Markup float64 `json:"markup,omitempty"`
	// Delay says why calls were failing or waiting at DelayAt.
	Delay   string    `json:"delay,omitempty"`
	DelayAt time.Time `json:"delay_at,omitzero"`
}

func (o *Observed) note(e *Entry) {
	if e.Kind == CallEntry && !e.Probe {
		o.LongestReply, o.Markup = max(o.LongestReply, e.billed().Output), max(o.Markup, e.Markup)
	}
}

// CurrentDelay says why calls are failing or waiting now, or is "".
func (o *Observed) CurrentDelay() string {
	if time.Since(o.DelayAt) > DelayLife {
		return ""
	}
	return o.Delay
}

// NoteDelay records why a batch's calls fail or wait, or with "" that they no longer do.
func (s *Store) NoteDelay(ctx context.Context, of *Batch, why string) error {
	_, err := s.change(ctx, of, func(_ *session, _ *project, b *Batch) error {
		if b.Observed.Delay, b.Observed.DelayAt = why, time.Now(); why == "" {
			b.Observed.DelayAt = time.Time{}
		}
		return nil
	})
	return err
}
