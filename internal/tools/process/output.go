package process

import (
	"fmt"
	"strings"
	"sync"

	"github.com/tranche/tranche/internal/text"
)

// head keeps the first bytes written to it.
type head struct {
	kept  strings.Builder
	limit int
	cut   bool
}

func (h *head) Write(p []byte) (int, error) {
	room := min(len(p), h.limit-h.kept.Len())
	h.kept.Write(p[:room])
	h.cut = h.cut || room < len(p)
	return len(p), nil
}

func (h *head) String() string { return h.kept.String() }

// Excerpt keeps the start and the end of what is written to it, which is where
// programs say what they are doing and how it went. It is safe for concurrent use.
type Excerpt struct {
	mu         sync.Mutex
	half       int
	start, end []byte
	total      int64
}

// NewExcerpt returns an Excerpt that keeps about limit bytes.
func NewExcerpt(limit int) *Excerpt { return &Excerpt{half: (limit + 1) / 2} }

// Write never fails.
func (e *Excerpt) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += int64(len(p))
	room := min(len(p), e.half-len(e.start))
	e.start = append(e.start, p[:room]...)
	e.end = append(e.end, p[max(room, len(p)-e.half):]...)
	if len(e.end) > 2*e.half {
		e.end = append(e.end[:0], e.end[len(e.end)-e.half:]...)
	}
	return len(p), nil
}

// String returns valid UTF-8 without NULs, with a note in place of what was cut.
func (e *Excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	end, note := e.end[max(0, len(e.end)-e.half):], ""
	if cut := e.total - int64(len(e.start)+len(end)); cut > 0 {
		note = fmt.Sprintf("\n[... %s cut ...]\n", text.Count(cut, "byte"))
	}
	return strings.ToValidUTF8(strings.ReplaceAll(string(e.start)+note+string(end), "\x00", "\xff"), "\uFFFD")
}
