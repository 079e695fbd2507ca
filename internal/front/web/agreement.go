package web

import (
	"fmt"
	"math"
	"strings"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// agreementChart sets estimated agreement against the rows that had been paid for. Its coordinates are those of a chart.
type agreementChart struct {
	Points, Bottom, Middle, End, Summary string
	TargetY                              float64
}

// AgreementChart is nil until there are two estimates.
func (h batchHead) AgreementChart() *agreementChart {
	curve, lowest := h.Agreement.Curve, float64(h.Agreement.Target)
	if len(curve) < 2 {
		return nil
	}
	for _, point := range curve {
		lowest = min(lowest, point.Estimated)
	}
	// The axis ends at 100%, and spans a multiple of 10 points.
	span, end, last := math.Floor(10*(1-lowest)+1)/10, float64(h.Counts.Total), curve[len(curve)-1]
	span = min(span, 1)
	y := func(share float64) float64 { return tenths(100 * (1 - share) / span) }
	points := make([]string, len(curve))
	for i, point := range curve {
		points[i] = fmt.Sprintf("%g,%g", tenths(100*float64(point.PaidRows)/end), y(point.Estimated))
	}
	return &agreementChart{
		Points: strings.Join(points, " "), TargetY: y(float64(h.Agreement.Target)),
		Bottom: job.Share(1 - span).String(), Middle: job.Share(1 - span/2).String(), End: "All " + text.Count(h.Counts.Total, "row") + " paid for",
		Summary: fmt.Sprintf("About %s with %s paid for", text.Percent(last.Estimated), text.Count(last.PaidRows, "row")),
	}
}
