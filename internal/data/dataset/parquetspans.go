package dataset

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"
)

// isoDuration writes a count of ticks, with days of 24 hours.
func isoDuration(count int64, tick time.Duration) string {
	sign, size := "", uint64(count)
	if count < 0 {
		sign, size = "-", -size
	}
	perSecond := uint64(time.Second / tick)
	seconds := size / perSecond
	return sign + isoSpan(0, seconds/secondsInDay, seconds%secondsInDay, size%perSecond*uint64(tick))
}

// isoInterval writes Parquet's INTERVAL, which is months, days and milliseconds.
func isoInterval(raw []byte) string {
	part := func(n int) uint64 { return uint64(binary.LittleEndian.Uint32(raw[4*n:])) }
	return isoSpan(part(0), part(1), part(2)/1000, part(2)%1000*uint64(time.Millisecond))
}

func isoSpan(months, days, seconds, nanoseconds uint64) string {
	part := func(n uint64, unit string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprint(n, unit)
	}
	date, clock := part(months/12, "Y")+part(months%12, "M")+part(days, "D"), part(seconds/3600, "H")+part(seconds/60%60, "M")
	if seconds%60 > 0 || nanoseconds > 0 || date+clock == "" {
		clock += strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", seconds%60, nanoseconds), "0"), ".") + "S"
	}
	return strings.TrimSuffix("P"+date+"T"+clock, "T")
}

// periodText returns what writes the periods of a pandas frequency, such as M or
// W-SUN, which count from 1970. It returns nil for a frequency that it does not know.
func periodText(frequency string) func(int64) string {
	unit, anchor, _ := strings.Cut(strings.TrimLeft(frequency, "0123456789"), "-")
	month := func(n int64) string {
		return time.Date(1970, time.Month(1+n), 1, 0, 0, 0, 0, time.UTC).Format("2006-01")
	}
	day := func(n int64) string { return time.Unix(n*secondsInDay, 0).UTC().Format(time.DateOnly) }
	moment := func(at func(int64) time.Time, layout string) func(int64) string {
		return func(n int64) string { return at(n).UTC().Format(layout) }
	}
	// early is how many months before December a fiscal year ends, and late how many days after Sunday a week does.
	early := int64(max(0, slices.Index(strings.Fields("DEC NOV OCT SEP AUG JUL JUN MAY APR MAR FEB JAN"), anchor)))
	late := int64(max(0, slices.Index(strings.Fields("SUN MON TUE WED THU FRI SAT"), anchor)))
	switch unit {
	case "Y", "A", "YE":
		if early == 0 {
			return func(n int64) string { return fmt.Sprintf("%04d", 1970+n) }
		}
		return func(n int64) string { return month(12*n-early) + "/" + month(12*n-early+11) }
	case "Q", "QE":
		return func(n int64) string { return month(3*n-early) + "/" + month(3*n-early+2) }
	case "M", "ME":
		return month
	case "W":
		return func(n int64) string { return day(7*n-10+late) + "/" + day(7*n-4+late) }
	case "B":
		return func(n int64) string {
			weekday := ((n+3)%5 + 5) % 5
			return day((n+3-weekday)/5*7 + weekday - 3)
		}
	case "D":
		return day
	case "h", "H":
		return moment(func(n int64) time.Time { return time.Unix(n*3600, 0) }, "2006-01-02T15:04")
	case "min", "T":
		return moment(func(n int64) time.Time { return time.Unix(n*60, 0) }, "2006-01-02T15:04")
	case "s", "S":
		return moment(func(n int64) time.Time { return time.Unix(n, 0) }, localDateTime)
	case "ms", "L":
		return moment(time.UnixMilli, localDateTime)
	case "us", "U":
		return moment(time.UnixMicro, localDateTime)
	case "ns", "N":
		return moment(func(n int64) time.Time { return time.Unix(0, n) }, localDateTime)
	}
	return nil
}
