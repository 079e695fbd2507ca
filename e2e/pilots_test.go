//go:build linux

package e2e

import (
	"syscall"
	"testing"
)

func TestAPilotThatWasStoppedStaysAPilot(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"interrupted": syscall.SIGINT, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.table(50)
			release := u.provider.holdAfter(3)
			run := u.start(label("--pilot", "10", "-c", "1")...)
			run.untilHeld(1)
			if run.signal(signal); signal == syscall.SIGINT {
				u.untilState("b", "paused")
			}
			release()
			run.end()
			u.show().has(fields{"pilot.rows": 10})
			u.run(0, "show", "b").prints("in a pilot", "of its 10 rows done", "a pilot of 10 rows")
			u.run(0, "list").prints("in a pilot")
			u.json(0, "resume", "b", "--wait").has(fields{"pause_reason.code": "pilot", "counts.succeeded": 10, "pilot.done": 10})
			u.json(0, "resume", "b", "--wait").has(fields{"state": "completed", "pilot": nil})
		})
	}
}

func TestAPilotWhoseLastRowsEndAfterAPauseDoesNotRunTheRest(t *testing.T) {
	u := begin(t)
	u.table(50)
	release := u.provider.holdAfter(1)
	run := u.start(label("--pilot", "2", "-c", "1")...)
	run.untilHeld(1)
	u.run(0, "pause", "b")
	release()
	run.wait(3)
	u.json(0, "resume", "b", "--wait").has(fields{"pause_reason.code": "pilot"})
	u.sent(2)
}

func TestARetryRedoesOnlyAPilotsFailures(t *testing.T) {
	u := begin(t)
	u.table(50)
	u.provider.answer(func(r *request) reply {
		if r.number == 1 {
			return reply{Filtered: true}
		}
		return echo(r)
	})
	u.json(0, label("--pilot", "5")...).has(fields{"counts.failed": 1})
	u.run(0, "retry", "b").prints("4 of its 5 rows done")
	u.json(0, "resume", "b", "--wait").has(fields{"pause_reason.code": "pilot", "counts.succeeded": 5})
	u.run(0, "cancel", "b")
	u.run(0, "retry", "b")
	u.json(0, "resume", "b", "--wait", "--pilot", "50").has(fields{"state": "completed"})
	u.sent(51)
}
