package job

import (
	"strings"
	"testing"
	"time"
)

// noon is at 10:00 UTC.
var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.FixedZone("", 2*3600))

func TestDeadlinesAreFixedWhenGiven(t *testing.T) {
	for given, want := range map[string]string{
		"6h": "2030-01-31T16:00:00Z", "1h30m": "2030-01-31T11:30:00Z", "1ms": "2030-01-31T10:00:01Z",
		"2d": "2030-02-02T10:00:00Z", "1.5d": "2030-02-01T22:00:00Z", "1d2h": "2030-02-01T12:00:00Z",
		"18:00": "2030-01-31T16:00:00Z", "9:30": "2030-02-01T07:30:00Z", "12:00": "2030-02-01T10:00:00Z", "6PM": "2030-01-31T16:00:00Z",
		"2030-02-01 09:00": "2030-02-01T07:00:00Z", "2030-02-01T09:00:00Z": "2030-02-01T09:00:00Z", "2030-02-01T09:00-05:00": "2030-02-01T14:00:00Z",
	} {
		stored := Settings{Deadline: &given}
		if err := stored.FixDeadline(noon); err != nil {
			t.Errorf("%s: %v", given, err)
		}
		again := Settings{Deadline: &given}.Over(stored)
		if err := again.FixDeadline(noon.AddDate(0, 1, 0)); err != nil || again.Validate() != nil || again.Due().Format(time.RFC3339) != want {
			t.Errorf("%s, given again a month later, means %s (%v), not %s", given, again.Due(), err, want)
		}
	}
}

func TestOtherWordsMoveOrLiftADeadline(t *testing.T) {
	stored := Settings{Deadline: new("6h (2030-01-31T16:00:00Z)")}
	for given, want := range map[string]time.Time{"7h": noon.Add(7 * time.Hour), "none": {}} {
		changed := Settings{Deadline: &given}.Over(stored)
		if err := changed.FixDeadline(noon); err != nil || !changed.Due().Equal(want) {
			t.Errorf("%s means %s (%v), not %s", given, changed.Due(), err, want)
		}
	}
}

func TestBadDeadlinesAreRefused(t *testing.T) {
	const notOne = "is not a deadline"
	for given, want := range map[string]string{
		"6": notOne, "-1h": notOne, "0s": notOne, "0d": notOne, "1d6": notOne, "25:00": notOne, "6 hours": notOne, "2030-02-30T09:00:00Z": notOne,
		"2030-02-01": notOne, "9999999999h": notOne, "400d": "more than a year", "2030-01-31 11:00": "has passed",
	} {
		settings := Settings{Deadline: &given}
		if err := settings.FixDeadline(noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}

func FuzzDeadline(f *testing.F) {
	for _, seed := range []string{"1.5d2h", "6:30pm", "2030-02-01 09:00", "2030-02-01T09:00-05:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		s := Settings{Deadline: &given}
		if !s.HasDeadline() || !s.Due().IsZero() || s.FixDeadline(noon) != nil {
			return
		}
		if !s.Due().After(noon) {
			t.Errorf("%q was fixed as %q, which is due at %v", given, *s.Deadline, s.Due())
		}
	})
}
