package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Number writes n with thousands separators.
func Number[N ~int | ~int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Count writes n and a noun, such as "1 row" or "3,080 rows".
func Count[N ~int | ~int64](n N, noun string) string {
	if n != 1 && strings.HasSuffix(noun, "ch") {
		noun += "es"
	} else if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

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

// Percent writes a share, and never rounds to all or nothing what is neither.
func Percent(share float64) string {
	if share > 0 && share < 1 {
		return fmt.Sprintf("%.1f%%", 100*min(max(share, 0.001), 0.999))
	}
	return fmt.Sprintf("%.0f%%", 100*share)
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
