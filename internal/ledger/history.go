package ledger

import (
	"context"

	"github.com/tranche/tranche/internal/spec/job"
)

// addEvent raises the revision and records why.
func (s *session) addEvent(b *Batch, event job.Event) {
	b.Revision++
	b.Declined = ""
	b.UpdatedAt = s.now.UTC()
	event.Revision, event.At, event.State = b.Revision, b.UpdatedAt, b.State
	s.exec("INSERT INTO events VALUES ($1, $2)", pack(b.Number, b.Revision), s.encode(event))
}

func (s *session) history(b *Batch) (events []job.Event) {
	for scan := range s.rows("SELECT event FROM events WHERE id BETWEEN $1 AND $2 ORDER BY id", pack(b.Number, 0), pack(b.Number, b.Revision)) {
		var data []byte
		scan(&data)
		events = append(events, job.Event{})
		s.decode(data, &events[len(events)-1])
	}
	return events
}

// History lists a batch's revisions, oldest first.
func (s *Store) History(ctx context.Context, b *Batch) (events []job.Event, err error) {
	err = s.read(ctx, func(r *session) error {
		events = r.history(b)
		return nil
	})
	return events, err
}
