package dataset

import (
	"encoding/xml"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// cellStyle is what a number format says about a number's meaning.
type cellStyle struct {
	date, clock, elapsed bool
	// mask is a format such as 00000 or 000-0000, whose zeros are part of a code.
	mask string
}

var (
	// formatLiterals matches the parts of a number format that stand for no digit.
	formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|e[-+]`)
	elapsedFormat  = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	// digitPlaces matches a place for a digit that is not a fraction of a second.
	digitPlaces = regexp.MustCompile(`[#?]|(^|[^.,0])0`)
	maskFormat  = regexp.MustCompile(`^0[-0 ]*0$`)
)

func styleOfFormat(code string) cellStyle {
	code = strings.ToLower(code)
	if mask := strings.NewReplacer(`\`, "", `"`, "").Replace(code); maskFormat.MatchString(mask) {
		return cellStyle{mask: mask}
	}
	bare, _, _ := strings.Cut(formatLiterals.ReplaceAllString(code, ""), ";")
	if digitPlaces.MatchString(bare) { // the letters are a unit, as in 0.00 USD
		return cellStyle{}
	}
	clock := strings.ContainsAny(bare, "hs")
	return cellStyle{
		date:    strings.ContainsAny(bare, "yd") || strings.Contains(bare, "m") && !clock,
		clock:   clock,
		elapsed: elapsedFormat.MatchString(code),
	}
}

// builtInStyle knows the formats that a workbook names by number alone.
func builtInStyle(id int) cellStyle {
	in := func(low, high int) bool { return low <= id && id <= high }
	return cellStyle{
		date:    in(14, 17) || id == 22 || in(27, 31) || in(34, 36) || in(50, 58) || in(71, 74) || id == 77 || id == 81,
		clock:   in(18, 22) || in(32, 33) || in(45, 47) || in(75, 80),
		elapsed: id == 46 || id == 79,
	}
}

func (w *workbook) readStyles(part string) error {
	custom := map[string]cellStyle{}
	return w.eachElement(part, func(r *partReader, list xml.StartElement) error {
		if list.Name.Local != "numFmts" && list.Name.Local != "cellXfs" {
			return nil
		}
		return r.children(func(e xml.StartElement) error {
			switch id := attribute(e, "numFmtId"); e.Name.Local {
			case "numFmt":
				custom[id] = styleOfFormat(attribute(e, "formatCode"))
			case "xf":
				style, ok := custom[id]
				if number, err := strconv.Atoi(id); !ok && err == nil {
					style = builtInStyle(number)
				}
				w.styles = append(w.styles, style)
			}
			return checkEntries(len(custom) + len(w.styles))
		})
	})
}

// numberText writes a stored number as its owner knows it, without decoration.
func (w *workbook) numberText(stored, styleIndex string) string {
	stored = strings.TrimSpace(stored)
	number, err := strconv.ParseFloat(stored, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return stored
	}
	var style cellStyle
	if at, _ := strconv.Atoi(styleIndex); at >= 0 && at < len(w.styles) {
		style = w.styles[at]
	}
	const lastDay = 2958465 // 31 December 9999
	switch digits := strings.TrimPrefix(stored, "-"); {
	case (style.elapsed || style.clock && !style.date && number < 366) && math.Abs(number) <= lastDay:
		return durationText(number)
	case (style.date || style.clock) && number >= 0 && number < lastDay+1:
		return w.dateText(number, style.clock)
	case strings.Trim(digits, "0123456789") != "":
	case style.mask != "" && digits == stored:
		return fillMask(style.mask, digits)
	default:
		return stored
	}
	// Spreadsheets keep 15 digits; what follows them is noise from binary fractions.
	number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'e', 14, 64), 64)
	if size := math.Abs(number); size != 0 && (size < 1e-9 || size >= 1e21) {
		return strconv.FormatFloat(number, 'e', -1, 64)
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

func fillMask(mask, digits string) string {
	out := []byte(mask)
	for at := len(out) - 1; at >= 0 && digits != ""; at-- {
		if out[at] == '0' {
			out[at], digits = digits[len(digits)-1], digits[:len(digits)-1]
		}
	}
	return digits + string(out)
}

const millisecondsInDay = 24 * 60 * 60 * 1000

func (w *workbook) dateText(days float64, withClock bool) string {
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case w.date1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case days < 1:
		return durationText(days)
	case days < 60: // spreadsheets count a 29 February 1900 that never was
		days++
	}
	elapsed := int64(math.Round(days * millisecondsInDay))
	moment := time.UnixMilli(epoch.UnixMilli() + elapsed).UTC()
	if !withClock && elapsed%millisecondsInDay == 0 {
		return moment.Format(time.DateOnly)
	}
	return moment.Format("2006-01-02T15:04:05.999")
}

// durationText writes a time of day, or a span whose hours may pass 24.
func durationText(days float64) string {
	if days < 0 {
		return "-" + durationText(-days)
	}
	elapsed := int64(math.Round(days * millisecondsInDay))
	return fmt.Sprintf("%02d:%s", elapsed/3_600_000, time.UnixMilli(elapsed).UTC().Format("04:05.999"))
}
