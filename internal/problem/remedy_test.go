package problem

import (
	"errors"
	"fmt"
	"testing"
)

func TestRemediesAreDataAndUsersTextIsNot(t *testing.T) {
	inner := New(InvalidData, "the cell %q is odd; %s, or pass `--header-row %d`", "`--fresh`", Messagef("name a model with `-m demo`"), 3)
	err := errors.Join(fmt.Errorf("a.csv: %w", inner), Errorf("type: `tranche retry %s`", "b"))
	m := MessageOf(err)
	if want := "a.csv: the cell \"`--fresh`\" is odd; name a model with -m demo, or pass --header-row 3\ntype: tranche retry b"; m.Text != want || CodeOf(err) != InvalidData {
		t.Errorf("got %q with the code %q", m, CodeOf(err))
	}
	got := m.Worded(func(r Remedy) string { return fmt.Sprint("<", r.Option, "=", r.Value, r.Command, ">") })
	if want := "a.csv: the cell \"`--fresh`\" is odd; name a model with <model=demo[]>, or pass <header-row=3[]>\ntype: <=[retry b]>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
