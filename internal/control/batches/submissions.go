package batches

import (
	"context"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/text"
)

// Submission is calls that are with a provider's batch API.
type Submission struct {
	Profile string `json:"profile"`
	// ID is the provider's, and "" while it is not known whether the provider took it.
	ID          string    `json:"id"`
	Calls       int64     `json:"calls"`
	Done        int64     `json:"done"`
	SubmittedAt time.Time `json:"submitted_at"`
}

func (s Submission) String() string {
	if s.ID == "" {
		return fmt.Sprintf("%s, perhaps taken by %s", text.Count(s.Calls, "call"), s.Profile)
	}
	return fmt.Sprintf("%s in %s at %s", text.Count(s.Calls, "call"), s.ID, s.Profile)
}

// Submissions lists what a batch has with providers, oldest first.
func (s *Service) Submissions(ctx context.Context, id string) ([]Submission, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	stored, err := s.Store.Submissions(ctx, b)
	open := []Submission{}
	for _, sub := range stored {
		if !sub.Began.IsZero() && sub.Calls > 0 {
			open = append(open, Submission{sub.Profile, sub.ID, sub.Calls, sub.Done, sub.Began.UTC()})
		}
	}
	return open, err
}
