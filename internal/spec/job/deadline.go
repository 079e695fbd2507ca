package job

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// noDeadline lifts a batch's deadline.
const noDeadline = "none"

const farthestDeadline = 365 * 24 * time.Hour

var (
	// A deadline is kept as it was given, followed by the time that it then meant: "6h (2030-01-31T09:00:00Z)".
	fixedDeadline = regexp.MustCompile(`^(.+) \((\d{4}-\S+Z)\)$`)
	leadingDays   = regexp.MustCompile(`^(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)
)

// splitDeadline returns a zero time for a deadline that has not been fixed.
func splitDeadline(deadline *string) (given string, at time.Time) {
	given = valueOr(deadline, "")
	if parts := fixedDeadline.FindStringSubmatch(given); parts != nil {
		if at, err := time.Parse(time.RFC3339, parts[2]); err == nil {
			return parts[1], at
		}
	}
	return given, time.Time{}
}

// deadlineOver keeps the time of a deadline that is given again in the same words.
func deadlineOver(deadline, base *string) *string {
	if given, _ := splitDeadline(base); deadline == nil || base != nil && *deadline == given {
		return base
	}
	return deadline
}

// HasDeadline says whether a deadline is set.
func (s Settings) HasDeadline() bool {
	deadline := valueOr(s.Deadline, "")
	return deadline != "" && deadline != noDeadline
}

// Due is the deadline, or the zero time until one has been set and fixed.
func (s Settings) Due() time.Time {
	_, at := splitDeadline(s.Deadline)
	return at
}

// FixDeadline ties a newly given deadline to a time, so that it means the same
// on any later day and in any time zone. It refuses one that has passed.
func (s *Settings) FixDeadline(now time.Time) error {
	if !s.HasDeadline() || !s.Due().IsZero() {
		return nil
	}
	at, err := parseDeadline(*s.Deadline, now)
	if err != nil {
		return problem.New(problem.InvalidJob, "deadline: %w", err)
	}
	if !at.After(now) {
		return problem.New(problem.InvalidJob, "deadline: %s has passed; give a later one, or %s", *s.Deadline, noDeadline)
	}
	// Rounded up, so that the shortest deadline still lies ahead.
	at = at.Add(time.Second - 1).Truncate(time.Second)
	s.Deadline = new(fmt.Sprintf("%s (%s)", *s.Deadline, at.UTC().Format(time.RFC3339)))
	return nil
}

func (s Settings) validateDeadline() error {
	if !s.HasDeadline() || !s.Due().IsZero() {
		return nil
	}
	_, err := parseDeadline(*s.Deadline, time.Now())
	return err
}

// parseDeadline reads a span from now, the next time of day, or a date and time.
// A time with no zone is in now's.
func parseDeadline(given string, now time.Time) (time.Time, error) {
	if span, isSpan := ParseSpan(given); isSpan && span > farthestDeadline {
		return now, fmt.Errorf("%q is more than a year away", given)
	} else if isSpan && span > 0 {
		return now.Add(span), nil
	}
	for _, layout := range [...]string{"15:04", "15:04:05", "3pm", "3:04pm"} {
		if clock, err := time.Parse(layout, strings.ToLower(given)); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			if !at.After(now) {
				at = at.AddDate(0, 0, 1)
			}
			return at, nil
		}
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, strings.Replace(given, " ", "T", 1), now.Location()); err == nil && at.Year() < 9999 {
			return at, nil
		}
	}
	return now, fmt.Errorf("%q is not a deadline; give a span such as 90m, 6h or 2d, a time of day such as 18:00, "+
		"a date and time such as 2030-01-31T09:00:00Z, or %s", text.Clip(given, 60), noDeadline)
}

// ParseSpan is time.ParseDuration with days.
func ParseSpan(given string) (span time.Duration, ok bool) {
	if parts := leadingDays.FindStringSubmatch(given); parts != nil {
		days, _ := strconv.ParseFloat(parts[1], 64) // The pattern has matched a number.
		span, given = Seconds(days*24*3600), cmp.Or(parts[2], "0s")
	}
	rest, err := time.ParseDuration(given)
	return span + min(rest, 2*farthestDeadline), err == nil
}
