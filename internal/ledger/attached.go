package ledger

import (
	"bytes"
	"context"

	"github.com/tranche/tranche/internal/problem"
)

// MarkBytes is the length of a row's mark.
const MarkBytes = 8

const marksFile = "attachment-marks"

// Attached tells whether rows of two batches attach the same files, which their data cannot.
type Attached struct {
	// Digest is that of all the files together.
	Digest string
	// Marks has the start of a hash of each row's files in turn, or zeros for a row with none. It is nil if they were never stored.
	Marks []byte
}

// Same goes by the digests where there are no marks.
func (a Attached) Same(row int64, other Attached, otherRow int64) bool {
	ours, theirs := a.mark(row), other.mark(otherRow)
	if ours == nil || theirs == nil {
		return a.Digest == other.Digest || a.Digest == "" || other.Digest == ""
	}
	none := make([]byte, MarkBytes)
	return bytes.Equal(ours, theirs) || bytes.Equal(ours, none) || bytes.Equal(theirs, none)
}

func (a Attached) mark(row int64) []byte {
	if row < 1 || row*MarkBytes > int64(len(a.Marks)) {
		return nil
	}
	return a.Marks[(row-1)*MarkBytes:][:MarkBytes]
}

// KeepMarks stores those of a batch's rows, unless it has them.
func (s *Store) KeepMarks(ctx context.Context, b *Batch, marks []byte) error {
	stored, err := s.FileNames(ctx, b.Owner(0), marksFile)
	if err == nil && stored == nil {
		_, err = s.PutFile(ctx, b.Owner(0), marksFile, bytes.NewReader(marks))
	}
	return err
}

// Attached returns what is known of the files that a batch's rows attach.
func (s *Store) Attached(ctx context.Context, b *Batch) (Attached, error) {
	plan, err := s.Plan(ctx, b)
	if err != nil || plan.AttachmentDigest == "" {
		return Attached{}, err
	}
	var marks bytes.Buffer
	if err := s.CopyFile(ctx, b.Owner(0), marksFile, &marks); err != nil && problem.CodeOf(err) != problem.NotFound {
		return Attached{}, err
	}
	return Attached{plan.AttachmentDigest, marks.Bytes()}, nil
}
