package cli

import (
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/text"
)

func describeDuplicates(s *terminal.Screen, p *preflight.Preflight) {
	switch rows := text.Count(p.Reuse.Duplicates, "row"); {
	case p.Settings.Dedupes():
		s.Field("Duplicates", "%s with the prompt of another, whose answer is shared", rows)
	case p.Reuse.Duplicates > 0:
		s.Field("Duplicates", "%s with the prompt of another; %s asks each prompt once", rows, terminal.Strong.Of("--dedupe"))
	}
}

func describePack(s *terminal.Screen, pack *preflight.Pack) {
	switch {
	case pack == nil:
	case pack.Suggested:
		s.Field("Tip", "--pack %d would save about %.0f%%. Rows in one call can sway each other, so compare two pilots first", pack.Rows, 100*pack.Saving)
	case pack.Saving > 0:
		s.Field("Packs", "%d rows in a call, which saves about %.0f%%", pack.Rows, 100*pack.Saving)
	default:
		s.Field("Packs", "%d rows in a call. That saves calls but no tokens, since the instructions are short", pack.Rows)
	}
}
