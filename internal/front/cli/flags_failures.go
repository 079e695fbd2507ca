package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/spec/job"
)

// allowedFailures is a number of rows, or a percentage of them.
type allowedFailures struct {
	typed         string
	most          float64
	isAPercentage bool
}

func (f *allowedFailures) Type() string   { return "string" }
func (f *allowedFailures) String() string { return f.typed }

func (f *allowedFailures) Set(typed string) (err error) {
	var digits string
	digits, f.isAPercentage = strings.CutSuffix(typed, "%")
	f.most, err = strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if f.typed = typed; err != nil || !(f.most >= 0) || f.isAPercentage && f.most > 100 || !f.isAPercentage && f.most != float64(int64(f.most)) {
		return errors.New("give a whole number of rows, or a share such as 2%")
	}
	return nil
}

func (f allowedFailures) cover(c job.Counts) bool {
	if f.isAPercentage {
		return 100*float64(c.Unsuccessful()) <= f.most*float64(c.Total)
	}
	return float64(c.Unsuccessful()) <= f.most
}
