package expression

import (
	"strings"
	"time"
)

// compareTimes orders two texts as moments, if both are ISO dates or times. As text, a T would
// sort after a space, and zones would be ignored. A time with no zone is taken as UTC.
func compareTimes(left, right any) (order int, areTimes bool) {
	a, isTime := moment(left)
	if !isTime {
		return 0, false
	}
	b, isTime := moment(right)
	return a.Compare(b), isTime
}

func moment(value any) (time.Time, bool) {
	written, _ := value.(string)
	if len(written) < len(time.DateOnly) || written[4] != '-' {
		return time.Time{}, false
	}
	written = strings.Replace(written, " ", "T", 1)
	for _, clock := range [...]string{"", "T15:04:05", "T15:04"} {
		for _, zone := range [...]string{"", "Z07:00", "Z07"} {
			if parsed, err := time.Parse(time.DateOnly+clock+zone, written); err == nil {
				return parsed, true
			}
		}
	}
	return time.Time{}, false
}
