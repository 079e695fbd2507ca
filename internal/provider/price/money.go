// Package price counts money in integers and knows what models cost.
package price

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// USD is an amount of money in billionths of a dollar. In JSON it is a number of dollars.
type USD int64

// Dollar is one US dollar.
const Dollar USD = 1_000_000_000

// Parse reads a decimal number of dollars that is not negative.
func Parse(dollars string) (USD, error) {
	// ParseFloat first, because big.Rat takes fractions and unbounded exponents.
	rough, err := strconv.ParseFloat(dollars, 64)
	if err != nil || !(rough >= 0 && rough <= 1e9) {
		return 0, fmt.Errorf("%q is not a number of dollars from 0 to 1,000,000,000", dollars)
	}
	if rough < 1e-12 {
		return 0, nil
	}
	exact, ok := new(big.Rat).SetString(dollars)
	if !ok {
		return 0, fmt.Errorf("%q is not a number of dollars", dollars)
	}
	billionths, err := strconv.ParseInt(exact.Mul(exact, big.NewRat(int64(Dollar), 1)).FloatString(0), 10, 64)
	return USD(billionths), err
}

// Dollars returns the amount for display and statistics.
func (u USD) Dollars() float64 { return float64(u) / float64(Dollar) }

// String shows cents, and more digits for amounts under a dollar.
func (u USD) String() string {
	switch {
	case u < 0:
		return "-" + (-max(u, -maxUSD)).String()
	case u == 0 || u >= Dollar || u%(Dollar/100) == 0:
		return fmt.Sprintf("$%.2f", u.Dollars())
	case u >= Dollar/1000:
		return fmt.Sprintf("$%.4f", u.Dollars())
	}
	return "$" + u.decimal()
}

// Rough writes an estimate in dollars: to the cent from a dollar up, and to two digits below that.
func Rough(dollars float64) string {
	if dollars < 1 {
		dollars, _ = strconv.ParseFloat(strconv.FormatFloat(dollars, 'e', 1, 64), 64)
	}
	written := USD(math.Round(dollars * float64(Dollar))).String()
	if _, cents, _ := strings.Cut(written, "."); len(cents) > 2 {
		return strings.TrimRight(written, "0")
	}
	return written
}

func (u USD) decimal() string {
	return strings.TrimSuffix(strings.TrimRight(big.NewRat(int64(u), int64(Dollar)).FloatString(9), "0"), ".")
}

// MarshalJSON writes the exact number of dollars.
func (u USD) MarshalJSON() ([]byte, error) { return []byte(u.decimal()), nil }

// UnmarshalJSON reads a number of dollars.
func (u *USD) UnmarshalJSON(data []byte) (err error) {
	*u, err = Parse(string(data))
	return err
}
