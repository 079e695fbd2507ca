//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// screen is a process on a terminal of 100 columns. All that it shows is in stderr.
type screen struct {
	*process
	keyboard *os.File
	drained  chan struct{}
}

func (u *user) onTerminal(args ...string) *screen {
	u.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	u.must(err)
	u.Cleanup(func() { _ = keyboard.Close() })
	descriptor := int(keyboard.Fd())
	u.must(unix.IoctlSetPointerInt(descriptor, unix.TIOCSPTLCK, 0))
	u.must(unix.IoctlSetWinsize(descriptor, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 100}))
	number, err := unix.IoctlGetInt(descriptor, unix.TIOCGPTN)
	u.must(err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	u.must(err)
	defer device.Close()

	command := u.tranche(args...)
	command.Stdin, command.Stdout, command.Stderr = device, device, device
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s := &screen{u.launch(command), keyboard, make(chan struct{})}
	go func() {
		_, _ = io.Copy(&s.stderr, keyboard) // It fails once the process has left.
		close(s.drained)
	}()
	return s
}

func (s *screen) press(keys string) {
	_, err := s.keyboard.WriteString(keys)
	s.u.must(err)
}

// shown waits for the end, and returns all that was on the screen.
func (s *screen) shown(status int) string {
	s.u.Helper()
	s.wait(status)
	<-s.drained
	return s.stderr.String()
}

var escapes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

func TestATerminalGetsAForecastProgressAndTheFirstResults(t *testing.T) {
	u := begin(t)
	u.table(30)
	release := u.provider.holdAfter(15)
	run := u.onTerminal(label("-c", "2")...)
	run.untilSays("15/30")
	contains(u, run.stderr.String(), "30 rows", "CSV", "Forecast", "Ceiling", "$")
	release()
	shown := escapes.ReplaceAllString(run.shown(0), "")
	contains(u, shown, "t10", "20 more", "tranche export b")
	lacks(u, shown, "item_key")
}

func TestAPilotShowsItsAnswersOnATerminal(t *testing.T) {
	u := begin(t)
	u.table(30)
	u.provider.spoil(object(fields{"label": "an answer"}))
	equal(u, "answers shown", strings.Count(u.onTerminal(label("--pilot", "3", "-o", "out.csv")...).shown(0), "an answer"), 3)
}

func TestCtrlCOnATerminalPauses(t *testing.T) {
	u := begin(t)
	u.table(9)
	release := u.provider.holdAfter(0)
	run := u.onTerminal(label("-c", "2")...)
	run.untilHeld(2)
	run.press("\x03")
	u.untilState("b", "paused")
	release()
	contains(u, run.shown(130), "interrupted", "tranche run rows.csv")
}

func TestACostlyRunWithNoBudgetAsksFirstOnATerminal(t *testing.T) {
	u := begin(t)
	u.configure(fmt.Sprintf("  dear: {provider: openai, model: m, base_url: %q, price: {input: 1000000, output: 1000000}}\n", u.provider.url))
	u.table(2)
	line := label("-m", "dear", "--batch-id=", "--fresh")
	for _, c := range []struct {
		keys         string
		status, sent int
	}{{"\n", 2, 0}, {"\x03", 130, 0}, {"y\n", 0, 2}} {
		run := u.onTerminal(line...)
		run.untilSays("[y/N]")
		run.press(c.keys)
		run.shown(c.status)
		u.sent(c.sent)
	}
	lacks(u, u.onTerminal(append(line, "--yes")...).shown(0), "[y/N]")
	lacks(u, u.onTerminal(append(line, "--budget", "99999usd")...).shown(0), "[y/N]")
	u.run(0, line...)
}

func TestDeleteAsksOnATerminal(t *testing.T) {
	u := begin(t)
	u.create(1, "")
	for left, c := range []struct {
		keys   string
		status int
	}{{"n\n", 2}, {"y\n", 0}} {
		asked := u.onTerminal("delete", "b")
		asked.untilSays("[y/N]")
		asked.press(c.keys)
		asked.shown(c.status)
		u.json(0, "list").has(fields{"#": 1 - left})
	}
}

func TestHostileTextNeverControlsATerminal(t *testing.T) {
	u := begin(t)
	// It sets the title, clears the screen in two ways, rings, rubs out, and reverses what follows.
	const hostile = "evil\x1b]0;title\x07\x1b[2J\u009b2J\b\u202e"
	safe := func(status int, args ...string) {
		u.Helper()
		lacks(u, u.onTerminal(args...).shown(status), "\x1b]", "\x1b[2J", "\u009b", "\x07", "\b", "\u202e")
	}
	u.write("rows.jsonl", object(fields{"text": hostile, hostile: 1}).Text+"\n"+object(fields{"text": "refused"}).Text+"\n"+object(fields{"text": "last"}).Text)
	u.write("job.json", object(fields{"batch_id": "b", "title": hostile, "dataset": "rows.jsonl", "prompt_template": "%{text}", "concurrency": 1}).Text)
	u.provider.answer(func(r *request) reply {
		if answer, known := (map[string]reply{hostile: {Text: hostile}, "refused": {Refusal: hostile}})[r.Prompt]; known {
			return answer
		}
		return rejection(401, "invalid_api_key", hostile)
	})
	safe(3, "run", "-f", "job.json")
	for _, line := range []string{"import rows.jsonl", "datasets", "dry-run job.json", "list", "show b", "items b", "items b --json", "attempts b --row 1",
		"attempts b --row 2", "report b", "export b -", "export b - --format csv"} {
		safe(0, strings.Fields(line)...)
	}
	safe(2, "run", "rows.jsonl", "-p", "{unknown}")
	u.write(hostile+".csv", "a,b\n1,2,3\n")
	safe(2, "import", hostile+".csv")
	u.write("job.yaml", "dataset: rows.jsonl\nsteps: [{name: echo, run: 'printf %s \"$ROW_text\" >&2; false'}]\n")
	safe(1, "run", "-f", "job.yaml")
	u.items().has(fields{"0.output": hostile}) // Nothing is altered on its way to a program.
}

func TestNoColourIsHonoured(t *testing.T) {
	u := begin(t)
	u.create(1, "")
	contains(u, u.onTerminal("show", "b").shown(0), "\x1b[")
	u.setenv("NO_COLOR=1")
	lacks(u, u.onTerminal("show", "b").shown(0), "\x1b[")
}
