package text

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Duration writes seconds in at most two units, such as "3.2s", "4m 05s" or "2d 3h".
func Duration(seconds float64) string {
	whole := int64(math.Round(seconds))
	switch {
	case seconds < 0.9995:
		return fmt.Sprintf("%.0fms", seconds*1000)
	case seconds < 9.95:
		return fmt.Sprintf("%.1fs", seconds)
	case whole < 60:
		return fmt.Sprintf("%ds", whole)
	case whole < 3600:
		return fmt.Sprintf("%dm %02ds", whole/60, whole%60)
	case whole < 86400:
		return fmt.Sprintf("%dh %02dm", whole/3600, whole%3600/60)
	}
	return fmt.Sprintf("%dd %dh", whole/86400, whole%86400/3600)
}

// Rough writes a number to three significant digits, such as "950", "12.4k" or "3.08M".
func Rough(n float64) string {
	suffix := ""
	for _, next := range [...]string{"k", "M", "B"} {
		if math.Abs(n) >= 999.5 {
			n, suffix = n/1000, next
		}
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + suffix
}

// Ago says roughly how long before now something happened.
func Ago(then, now time.Time) string {
	switch age := now.Sub(then); {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return Count(int(age.Minutes()), "minute") + " ago"
	case age < 48*time.Hour:
		return Count(int(age.Hours()), "hour") + " ago"
	default:
		return Count(int(age.Hours()/24), "day") + " ago"
	}
}
