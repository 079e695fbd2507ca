//go:build linux

package e2e

import (
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

func TestTheFirstSignalLetsCallsFinishAndPauses(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) {
		// Under nohup the binary would ignore it too. A signal that is caught is not passed on so.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sent.String(), func(t *testing.T) {
			u := begin(t)
			u.table(20)
			release := u.provider.holdAfter(4)
			run := u.start(label("-c", "3", "-o", "out.jsonl", "--json")...)
			run.untilHeld(3)
			run.signal(sent)
			run.untilSays("again")
			u.untilState("b", "paused")
			release()
			run.wait(130).json().has(fields{"pause_reason.code": "interrupted", "counts.succeeded": 7, "counts.pending": 13, "unconfirmed_usage.model_calls": 0})
			u.lines(u.read("out.jsonl")).has(fields{"#": 20, `#(state=="succeeded")#|#`: 7})

			u.booksAgree(run.follow("run", 0).json())
			u.allLabelled(u.lines(u.read("out.jsonl")), 20)
			u.sent(20)
		})
	}
}

func TestTheSecondSignalEndsAtOnce(t *testing.T) {
	u := begin(t)
	u.table(10)
	release := u.provider.holdAfter(4)
	run := u.start(label("-c", "3")...)
	run.untilHeld(3)
	run.signal(syscall.SIGINT)
	run.untilSays("again")
	run.signal(syscall.SIGINT)
	run.wait(130)
	release()
	u.show().has(fields{"state": "paused", "counts.running": 0, "unconfirmed_usage.model_calls": 3})
	u.json(0, label()...).has(fields{"usage.model_calls": 10, "unconfirmed_usage.model_calls": 3})
	u.sent(13)
}

func TestASignalEndsAWaitForInput(t *testing.T) {
	u := begin(t)
	command := u.tranche("run", "-", "-p", "{text}")
	input, err := command.StdinPipe()
	u.must(err)
	run := u.launch(command)
	// More than a pipe holds, so that the write returns only once tranche is reading.
	u.table(30_000)
	_, err = input.Write([]byte(u.read("rows.csv")))
	u.must(err)
	run.signal(syscall.SIGINT)
	run.wait(130)
	u.json(0, "datasets").has(fields{"#": 0})
	u.sent(0)
}

func TestASignalEndsAWaitForARateLimit(t *testing.T) {
	u := begin(t)
	u.table(3)
	throttled := rejection(429, "rate_limit_exceeded", "Slow down.")
	throttled.Header = http.Header{"Retry-After": {"600"}}
	u.provider.spoil(throttled)
	run := u.start(label("--json")...)
	run.untilSays("throttling")
	run.signal(syscall.SIGINT)
	run.wait(130).json().has(fields{"counts.pending": 3, "unconfirmed_usage.model_calls": 0})
}

func TestCtrlCFailsNoItemWhoseCommandIsRunning(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.write("job.yaml", "batch_id: b\ndataset: rows.csv\nconcurrency: 1\nworkspace: {dir: .}\n"+
		"steps: [{name: wait, run: 'touch begun; until test -e go; do sleep 0.05; done'}]\n")
	command := u.tranche("run", "-f", "job.yaml", "--json")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	run := u.launch(command)
	run.until("the command has begun", func() bool { return len(u.glob("begun")) > 0 })
	u.must(syscall.Kill(-command.Process.Pid, syscall.SIGINT)) // A terminal signals the whole group.
	u.untilState("b", "paused")
	u.write("go", "")
	run.wait(130).json().has(fields{"counts.failed": 0})
	u.run(0, "run", "-f", "job.yaml")
}
