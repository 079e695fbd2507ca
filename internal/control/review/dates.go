package review

import (
	"strings"
	"time"
)

// dateOrder is which of two bare numbers is the month.
type dateOrder int

const (
	plainOrder dateOrder = iota
	monthFirst
	dayFirst
)

var (
	dateLayouts = map[dateOrder][]string{
		plainOrder: {
			"", "2006-1-2", "2006/1/2", "2006-1", "2-Jan-2006", "2-Jan-06", "2-Jan", "Jan-06", "2 Jan 2006", "2 January 2006",
			"Jan 2, 2006", "January 2, 2006", "Jan 2", "January 2", "Jan 2006", "January 2006",
		},
		monthFirst: {"1/2/2006", "1/2/06", "1-2-2006", "1/2", "1-2"},
		dayFirst:   {"2/1/2006", "2/1/06", "2-1-2006", "2.1.2006", "2.1.06", "2/1", "2-1"},
	}
	clockLayouts = []string{"", " 15:04", " 15:04:05", " 3:04 PM", " 3:04:05 PM", "T15:04", "T15:04:05", "T15:04:05Z07:00"}
)

// moment is one reading of a cell as a date, a time or both.
type moment struct {
	time.Time
	order      dateOrder
	hasSeconds bool
}

func momentsIn(cell string) (moments []moment) {
	if len(cell) > len("September 30, 2006 12:04:05.999999 PM") || !strings.ContainsAny(cell, "0123456789") {
		return nil
	}
	for order, dates := range dateLayouts {
		for _, date := range dates {
			for _, clock := range clockLayouts {
				if (clock != "") != strings.Contains(cell, ":") {
					continue
				}
				if t, err := time.Parse(strings.TrimSpace(date+clock), strings.ToUpper(cell)); err == nil {
					moments = append(moments, moment{t, order, strings.Contains(clock, "05")})
				}
			}
		}
	}
	return moments
}

// isSameMoment allows for another layout, for dropped seconds, and for a year added to text such as 1/2. A day and a month that have changed places are an edit.
func isSameMoment(cell, written string) bool {
	readings := momentsIn(written)
	if readings == nil {
		return false
	}
	for _, now := range momentsIn(cell) {
		for _, was := range readings {
			if was.Year() == 0 {
				was.Time = was.AddDate(now.Year(), 0, 0)
			}
			if !now.hasSeconds {
				was.Time = was.Truncate(time.Minute)
			}
			if was.Truncate(time.Second).Equal(now.Truncate(time.Second)) && (was.order == now.order || was.order == plainOrder || now.order == plainOrder) {
				return true
			}
		}
	}
	return false
}
