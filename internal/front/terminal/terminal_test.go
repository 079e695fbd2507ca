package terminal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/charmbracelet/lipgloss"
)

func written(t *testing.T, asTerminal bool, write func(*Screen)) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	s := New(file)
	s.isTerminal = asTerminal
	write(s)
	data, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTextCannotActOnTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\r\u009b%d"
	got := written(t, false, func(s *Screen) {
		s.Line("%s %s", hostile, Bad.Of(hostile))
		s.Field("Label", "%s", hostile)
		s.Table(0, hostile).Row(hostile + "\t\n")
	})
	if strings.ContainsAny(got, "\x1b\r\u009b\t") || strings.Count(got, "%d") != 5 || strings.Count(got, "\n") != 4 {
		t.Errorf("wrote %q", got)
	}
}

func TestTablesFitATerminalAndKeepTheirKeys(t *testing.T) {
	key := strings.Repeat("k", 40)
	got := written(t, true, func(s *Screen) {
		table := s.Table(1, "KEY", "WIDE", "LONG")
		table.Row(key, strings.Repeat("語", 50), strings.Repeat("x", 200))
		table.Flush()
	})
	lines := strings.Split(strings.TrimSpace(got), "\n")
	if len(lines) != 2 || !strings.HasPrefix(lines[1], key+"  語") || lipgloss.Width(lines[1]) != 80 || strings.Count(lines[1], "…") != 2 {
		t.Errorf("wrote\n%s", got)
	}
}

func TestLinesGoAboveTheStatus(t *testing.T) {
	got := written(t, true, func(s *Screen) {
		s.Status(Plain.Of("busy"))
		s.Line("news")
		s.Status()
	})
	if want := eraseLine + "busy" + eraseLine + "news\nbusy" + eraseLine; got != want {
		t.Errorf("wrote %q, want %q", got, want)
	}
}

func TestATableLeavesOutColumnsBeforeItWraps(t *testing.T) {
	key := strings.Repeat("k", 64)
	got := written(t, true, func(s *Screen) {
		table := s.Table(1, "KEY", "CHANGED", "TITLE")
		table.Row(key, "1 minute ago", "tickets.csv")
		table.Flush()
	})
	if !strings.HasSuffix(got, "CHANGED\n"+key+"  1 minute ago\n") {
		t.Errorf("wrote\n%s", got)
	}
}
