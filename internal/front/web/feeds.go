package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/problem"
)

const (
	eventStream = "text/event-stream"
	feedPeriod  = time.Second
	// heartbeat keeps proxies from closing a stream that has nothing to say.
	heartbeat = 20 * time.Second
)

// loader reads the present value of something that is watched.
type loader func(context.Context) (any, error)

// feeds reads each watched thing once a period, however many are watching it.
type feeds struct {
	ctx   context.Context
	mu    sync.Mutex
	byKey map[string]*feed
}

type feed struct {
	watchers map[chan []byte]bool
	latest   []byte
	stop     context.CancelFunc
}

func newFeeds(ctx context.Context) *feeds { return &feeds{ctx: ctx, byKey: map[string]*feed{}} }

// watch returns the events of key, starting with the latest. A slow watcher skips to the newest.
func (f *feeds) watch(key string, load loader) (events <-chan []byte, leave func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	watched, own := f.byKey[key], make(chan []byte, 1)
	if watched == nil {
		ctx, stop := context.WithCancel(f.ctx)
		watched = &feed{watchers: map[chan []byte]bool{}, stop: stop}
		f.byKey[key] = watched
		go f.poll(ctx, watched, load)
	} else if watched.latest != nil {
		own <- watched.latest
	}
	watched.watchers[own] = true
	return own, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if delete(watched.watchers, own); len(watched.watchers) == 0 {
			watched.stop()
			delete(f.byKey, key)
		}
	}
}

func (f *feeds) poll(ctx context.Context, watched *feed, load loader) {
	for ticks := time.Tick(feedPeriod); ; {
		if event := eventOf(load(ctx)); ctx.Err() == nil {
			f.publish(watched, event)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func eventOf(value any, err error) []byte {
	name := "message"
	if err != nil {
		if name = "fault"; problem.CodeOf(err) == problem.NotFound {
			name = "gone"
		}
		value, _ = failureOf(err)
	}
	// JSON has no line end in it, and so cannot break out of its event.
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return eventOf(nil, err)
	}
	return fmt.Appendf(nil, "event: %s\ndata: %s\n", name, data.Bytes())
}

func (f *feeds) publish(watched *feed, event []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if bytes.Equal(event, watched.latest) {
		return
	}
	watched.latest = event
	for watcher := range watched.watchers {
		select {
		case <-watcher:
		default:
		}
		watcher <- event
	}
}

// stream sends what load gives, whenever that changes, to all who ask for the same address.
func (f *feeds) stream(w http.ResponseWriter, r *http.Request, load loader) {
	events, leave := f.watch(r.URL.RequestURI(), load)
	defer leave()
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no")
	for control := http.NewResponseController(w); control.Flush() == nil; {
		event := []byte(":\n\n")
		select {
		case event = <-events:
		case <-time.After(heartbeat):
		case <-r.Context().Done():
			return
		case <-f.ctx.Done():
			return
		}
		if _, err := w.Write(event); err != nil {
			return
		}
	}
}
