package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func describePromise(s *terminal.Screen, p *preflight.Preflight) {
	if p.Promise != "" {
		s.Field("Agreement", "%s", p.Promise)
	}
}

func describeAgreement(s *terminal.Screen, b *job.Batch, withChart bool) {
	a := b.Agreement
	if a == nil {
		return
	}
	lines := a.Verdict(b.Counts)
	if !a.Certified && a.Phase != job.Plain && b.State != job.Ready {
		lines = append([]string{a.Progress()}, lines...)
	}
	s.Field("Agreement", "%s", strings.Join(lines, "\n"))
	if withChart {
		describeCurve(s, a)
	}
}

// describeCurve draws a bar for each of a few estimates, the last among them.
func describeCurve(s *terminal.Screen, a *job.Agreement) {
	const bars, width = 8, 30
	label, last := "Estimates", len(a.Curve)-1
	for i, point := range a.Curve {
		if (last-i)%(last/bars+1) != 0 {
			continue
		}
		tone, full := terminal.Plain, int(width*max(point.Estimated, 0))
		if point.Estimated >= float64(a.Target) {
			tone = terminal.Good
		}
		s.Field(label, "%s rows paid for %s%s %s agreement", fmt.Sprintf("%*s", len(text.Number(a.Curve[last].PaidRows)), text.Number(point.PaidRows)),
			tone.Of(strings.Repeat("━", full)), terminal.Faint.Of(strings.Repeat("─", width-full)), text.Percent(point.Estimated))
		label = ""
	}
}

// concludeAgreement ends a run with its certificate, and any label that was lost under it.
func (e *execution) concludeAgreement(ctx context.Context, b *job.Batch) error {
	if b.Agreement == nil {
		return nil
	}
	describeAgreement(e.say, b, e.say.IsTerminal())
	findings, err := e.svc.Results.AuditFindings(ctx, b.ID)
	for _, warning := range findings.Warnings() {
		e.warn(warning)
	}
	return err
}

func describeFindings(s *terminal.Screen, f *job.AuditFindings) {
	if f == nil {
		return
	}
	s.Field("Audit", "%s of %s like the guessed ones had been guessed right", text.Number(f.Agreed), text.Count(f.Rows, "audited row"))
	for _, warning := range f.Warnings() {
		s.Field("", "%s", terminal.Warning.Of("warning: "+warning))
	}
	s.Line("")
	table := s.Table(1, "FIELD", "LABEL", "AUDITED", "AGREED", "GUESSED")
	for _, l := range f.Labels {
		table.Row(l.Field, l.Label, count(s, l.Audited), count(s, l.Agreed), count(s, l.CheapRows))
	}
	table.Flush()
}
