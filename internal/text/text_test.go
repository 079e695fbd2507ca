package text

import (
	"math"
	"testing"
)

func TestMessages(t *testing.T) {
	fields := []string{"id", "text", "concurrency", "max_retries", "max_turns"}
	for _, c := range [][2]string{
		{Nearest("txet", fields), "text"},
		{Nearest("MaxRetries", fields), "max_retries"},
		{Nearest("max_turn", fields), "max_turns"},
		{Nearest("di", fields), "id"},
		{Nearest("xy", fields), ""},
		{Nearest("", fields), ""},
		{Nearest("temperature", fields), ""},
		{Suggest("concurency", fields), `did you mean "concurrency"?`},
		{Suggest("colour", fields[:2]), "choose from id, text"},
		{Suggest("colour", nil), "there are none"},
		{List(fields, 2), "id, text and 3 more"},
		{Clip("héllo", 5), "héllo"},
		{Clip("héllo!", 5), "héll…"},
		{Clip("日本語", 1), "…"},
		{Line(" a\r\n\tb  \x1b[0m", 20), `a b \x1b[0m`},
		{Line("one two three", 8), "one two…"},
		{Number(999), "999"},
		{Number(-100), "-100"},
		{Number(1234567), "1,234,567"},
		{Number(int64(math.MinInt64)), "-9,223,372,036,854,775,808"},
		{Count(1, "row"), "1 row"},
		{Count(0, "row"), "0 rows"},
		{Count(3080, "row"), "3,080 rows"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestPrintableDisarmsWhatATerminalActsOn(t *testing.T) {
	for source, want := range map[string]string{
		"é\t日本\n":           "é\t日本\n",
		"\x1b]0;title\a":    `\x1b]0;title\a`,
		"done\rfailed":      `done\rfailed`,
		"\u009b2J":          `\u009b2J`,
		"\x9b2J":            "\uFFFD2J",
		"file\u202etxt.exe": `file\u202etxt.exe`,
	} {
		if got := Printable(source); got != want {
			t.Errorf("%q gave %q, want %q", source, got, want)
		}
	}
}

func TestShellWord(t *testing.T) {
	for word, want := range map[string]string{
		"data/café-1.csv": "data/café-1.csv",
		"":                "''",
		"a b":             "'a b'",
		"$(id);*~":        "'$(id);*~'",
		"it's":            `'it'\''s'`,
	} {
		if got := ShellWord(word); got != want {
			t.Errorf("%q gave %s, want %s", word, got, want)
		}
	}
}
