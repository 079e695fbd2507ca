package ledger

import (
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// dyingReader ends its goroutine, as a kill would, with no chance to tidy up.
type dyingReader struct{}

func (dyingReader) Read([]byte) (int, error) {
	runtime.Goexit()
	return 0, nil
}

func TestOnlyOldUnfinishedFilesAreDropped(t *testing.T) {
	ctx, content := t.Context(), strings.Repeat("x", chunkBytes*2)
	s, err := Open(ctx, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if _, err := s.PutFile(ctx, StoreOwner, "whole", strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	var upload sync.WaitGroup
	upload.Go(func() {
		_, _ = s.PutFile(ctx, StoreOwner, "half", io.MultiReader(strings.NewReader(content), dyingReader{}))
	})
	upload.Wait()

	// The whole file is a head and three chunks, and the other is two chunks.
	for i, want := range []int{6, 4} {
		var rows int
		if err = s.DropUnfinishedFiles(ctx, StoreOwner, time.Now().Add(time.Duration(2*i-1)*time.Hour)); err == nil {
			err = s.read(ctx, func(r *session) error {
				r.row("SELECT COUNT(*) FROM files")(&rows)
				return nil
			})
		}
		if err != nil || rows != want {
			t.Errorf("sweep %d left %d rows, want %d: %v", i+1, rows, want, err)
		}
	}
}
