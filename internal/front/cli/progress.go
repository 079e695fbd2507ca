package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const (
	redrawEvery = 200 * time.Millisecond
	logEvery    = 10 * time.Second
	// rateSpan is how far back the rate looks, and reasonLife how long a reason for waiting is shown.
	rateSpan   = 30 * time.Second
	reasonLife = 2 * time.Second
	barWidth   = 20
)

// progress shows how a batch is doing: a bar on a terminal, and a line now and then elsewhere.
type progress struct {
	*app
	stop  func()
	marks []mark

	mu       sync.Mutex
	reason   string
	reasonAt time.Time
	// said holds the warnings and reasons that have had a line of their own, and unsaid those that are due one.
	said   map[string]bool
	unsaid []func()
}

// mark is how many items were done at a moment.
type mark struct {
	at   time.Time
	done int64
}

func (a *app) showProgress(ctx context.Context, b *job.Batch) *progress {
	done, _ := b.Progress()
	p := &progress{app: a, said: map[string]bool{}, marks: []mark{{time.Now(), done}}}
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	showing.Go(func() { p.show(ctx, b.ID) })
	p.stop = func() {
		cancel()
		showing.Wait()
		a.say.Status()
		p.flush()
	}
	return p
}

func (p *progress) Waiting(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if reason != p.reason {
		// The bar may have no room for a long one, and a log has no bar.
		if kind, _, _ := strings.Cut(reason, ":"); !p.say.IsTerminal() || strings.ContainsAny(reason, ";:") {
			p.once(kind, func() { p.say.Line("%s", terminal.Faint.Of("waiting: "+reason)) })
		}
	}
	p.reason, p.reasonAt = reason, time.Now()
}

func (p *progress) Warn(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.once(message, func() { p.warn(message) })
}

func (p *progress) once(key string, line func()) {
	const maxLines = 30
	if !p.said[key] && len(p.said) < maxLines {
		p.said[key], p.unsaid = true, append(p.unsaid, line)
	}
}

// flush writes the lines that are due, and returns the present reason for waiting.
func (p *progress) flush() (reason string) {
	p.mu.Lock()
	lines := p.unsaid
	if p.unsaid = nil; time.Since(p.reasonAt) < reasonLife || p.marks[len(p.marks)-1].at.Before(p.reasonAt) {
		reason = p.reason
	}
	p.mu.Unlock()
	for _, line := range lines {
		line()
	}
	return reason
}

func (p *progress) show(ctx context.Context, id string) {
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for logged := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		reason := p.flush()
		if p.events == nil && !p.say.IsTerminal() && time.Since(logged) < logEvery {
			continue
		}
		b, err := p.svc.Batches.Get(ctx, id)
		if err != nil {
			continue // The host reports a store that fails.
		}
		figures := p.figures(b)
		if p.events != nil {
			p.events.progress(b, figures, reason)
			continue
		}
		if reason != "" {
			reason = ", " + reason
		}
		if logged = time.Now(); !p.say.IsTerminal() {
			p.say.Line("%s%s", figures, reason)
			continue
		}
		width := min(barWidth, p.say.Width()/8)
		done, total := b.Progress()
		full := int(int64(width) * done / max(total, 1))
		p.say.Status(terminal.Good.Of(strings.Repeat("━", full)), terminal.Faint.Of(strings.Repeat("─", width-full)),
			terminal.Plain.Of(" "+figures), terminal.Warning.Of(reason))
	}
}

func (p *progress) figures(b *job.Batch) string {
	now := time.Now()
	done, total := b.Progress()
	if done != p.marks[len(p.marks)-1].done {
		p.marks = append(p.marks, mark{now, done})
	}
	for len(p.marks) > 10 && now.Sub(p.marks[0].at) > rateSpan {
		p.marks = p.marks[1:]
	}
	parts := []string{fmt.Sprintf("%s/%s done", text.Number(done), text.Number(total))}
	if b.Pilot != nil {
		parts[0] = "pilot: " + parts[0]
	}
	// How many rows will be asked is not known until the guesses are certified.
	inRounds := b.Pilot == nil && b.Agreement != nil && b.Agreement.Phase != job.Plain
	if inRounds {
		parts[0] = b.Agreement.Progress() + "; " + parts[0]
		if curve := b.Agreement.Curve; len(curve) > 0 {
			parts = append(parts, "about "+text.Percent(curve[len(curve)-1].Estimated)+" agreement")
		}
	}
	if b.Counts.Failed > 0 {
		parts = append(parts, text.Number(b.Counts.Failed)+" failed")
	}
	if b.Counts.Waiting > 0 {
		parts = append(parts, text.Number(b.Counts.Waiting)+" with the provider")
	} else if rate := float64(done-p.marks[0].done) / now.Sub(p.marks[0].at).Seconds(); rate > 0 && !inRounds {
		speed := text.Rough(rate) + "/s"
		if rate < 1 {
			speed = text.Rough(rate*60) + "/min"
		}
		parts = append(parts, speed, text.Duration(max(float64(total-done)/rate, 1))+" left")
	}
	switch cost := b.Usage.CostUSD; {
	case b.Usage.ModelCalls == 0:
	case cost == nil || *cost == 0:
		parts = append(parts, roughCount(float64(b.Usage.Tokens), "token"))
	case b.Pilot == nil && !inRounds && b.Forecast != nil && b.Forecast.CostUSD != nil:
		parts = append(parts, price.Rough(cost.Dollars())+" of about "+price.Rough(b.Forecast.CostUSD.Expected))
	default:
		parts = append(parts, price.Rough(cost.Dollars()))
	}
	return strings.Join(parts, ", ")
}
