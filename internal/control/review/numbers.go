package review

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/tranche/tranche/internal/data/record"
)

// number is one reading of a cell.
type number struct {
	exact *big.Rat
	// slack is how far a spreadsheet may have rounded it.
	slack *big.Rat
	// units are its currency signs, and zeros counts those before its first digit that matters.
	units string
	zeros int
}

// notations match a sign, the whole part, the decimals, an exponent and a percent sign: with a decimal point, and with a decimal comma.
var notations = [...]*regexp.Regexp{
	regexp.MustCompile(`^([-+]?)(\d*|[1-9]\d{0,2}(?:[, ']\d{3})+)(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))? ?(%?)$`),
	regexp.MustCompile(`^([-+]?)(\d+|[1-9]\d{0,2}(?:[. ]\d{3})+),(\d+)(?:[eE]([-+]?\d{1,3}))? ?(%?)$`),
}

const (
	maxNumberBytes = 100
	// A spreadsheet keeps so many digits, and shows at least so many of a fraction when it saves as text.
	keptDigits, shownDigits = 15, 9
)

func powerOfTen(exponent int) *big.Rat {
	power, _ := new(big.Rat).SetString("1e" + strconv.Itoa(exponent))
	return power
}

// numbersIn lists what a cell may mean as a number. 1,234 has two readings.
func numbersIn(cell string) (numbers []number) {
	if len(cell) > maxNumberBytes {
		return nil
	}
	var units string
	bare := strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Sc, r):
			units += string(r)
			return -1
		case unicode.IsSpace(r):
			return ' '
		}
		return r
	}, cell))
	for _, notation := range notations {
		parts := notation.FindStringSubmatch(bare)
		if parts == nil || parts[2]+parts[3] == "" {
			continue
		}
		whole, decimals := strings.NewReplacer(",", "", ".", "", " ", "", "'", "").Replace(parts[2]), parts[3]
		exponent, _ := strconv.Atoi(parts[4])
		if exponent -= len(decimals); parts[5] != "" {
			exponent -= 2
		}
		n := number{slack: new(big.Rat), units: units, zeros: max(len(whole)-max(len(strings.TrimLeft(whole, "0")), 1), 0)}
		n.exact, _ = new(big.Rat).SetString(parts[1] + "0" + whole + decimals + ".0e" + strconv.Itoa(exponent))
		switch digits := len(whole + decimals); {
		case parts[4] != "" && digits >= 3, decimals != "" && digits > shownDigits:
			n.slack = powerOfTen(exponent)
		case digits > keptDigits && strings.Trim((whole + decimals)[keptDigits:], "0") == "":
			n.slack = powerOfTen(digits - keptDigits)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

func (n number) value() record.Value {
	decimals, _ := n.exact.FloatPrec()
	return record.Value(n.exact.FloatString(decimals))
}

// isSameNumber allows for another notation and for rounding. A spreadsheet drops leading zeros and units from text, but adds none.
func isSameNumber(cell, written string, isText bool) bool {
	for _, was := range numbersIn(written) {
		for _, now := range numbersIn(cell) {
			gap := new(big.Rat).Sub(was.exact, now.exact)
			added := isText && (now.zeros > was.zeros || now.units != "" && now.units != was.units)
			if !added && (gap.Sign() == 0 || gap.Abs(gap).Cmp(now.slack) < 0) {
				return true
			}
		}
	}
	return false
}
