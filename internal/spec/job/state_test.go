package job

import (
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/problem"
)

func TestEveryTransition(t *testing.T) {
	legal := map[State]map[Action]State{
		Ready:     {Start: Running, Cancel: Cancelled, Configure: Ready},
		Running:   {Pause: Paused, Cancel: Cancelled, Complete: Completed, Configure: Running},
		Paused:    {Resume: Running, Cancel: Cancelled, Retry: Paused, Rewind: Paused, Configure: Paused},
		Completed: {Retry: Paused, Rewind: Paused, Reopen: Paused, Configure: Completed},
		Cancelled: {Retry: Paused, Rewind: Paused, Configure: Cancelled},
	}
	for from, moves := range legal {
		for _, action := range []Action{Start, Pause, Resume, Cancel, Retry, Rewind, Configure, Complete, Reopen, "unheard of"} {
			got, err := from.After(action, "b7")
			want, allowed := moves[action]
			if !allowed {
				want = from
			}
			if got != want || from.Allows(action) != allowed || (err == nil) != allowed {
				t.Errorf("%s from %s gave %s, %v", action, from, got, err)
			}
			if err == nil {
				continue
			}
			_, advice, _ := strings.Cut(err.Error(), "tranche ")
			if problem.CodeOf(err) != problem.IllegalTransition || !from.Allows(Action(strings.TrimSuffix(advice, " b7"))) {
				t.Errorf("%q does not lead to a legal command", err)
			}
		}
	}
}
