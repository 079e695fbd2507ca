package agree

import (
	"math"
	"sort"

	"github.com/tranche/tranche/internal/agree/audit"
)

// These were tuned on BANKING77 and on recorded answers. They affect the saving, and never the promise.
const (
	// maxWrong is the estimated chance of an error beyond which no row is guessed. It is above the audit's floor, since estimates are rough.
	maxWrong = 0.35
	// doubt is how far off a calibration usually is.
	doubt = 0.15
	// caution weighs the loss of sure guesses against that of the last ones.
	caution = 16
)

// minDraws gives the report something to say of each common label.
const minDraws = 60

// outlook is what an audit of the present guesses is expected to bring.
type outlook struct {
	// guesses are worth ranking, and draws is the audit that would leave the most of them standing.
	guesses, draws int
	// likely counts the guesses that would probably be certified, and saved the calls that are expected to be spared.
	likely, saved int
	// estimate is the table's agreement if every open row were guessed.
	estimate float64
}

// foresee takes the margins of a sample of the open rows, widest first. reach bounds
// the errors expected of the guesses that are ranked, as a multiple of the allowance.
func (p *planner) foresee(ranked []guess, c calibration, reach float64) outlook {
	scale, allowed := float64(len(p.Open))/float64(len(ranked)), p.Allowed(p.rows())
	errors := make([]float64, len(ranked)+1)
	for i, g := range ranked {
		errors[i+1] = errors[i] + scale*g.wrong(c)
	}
	worthy := sort.Search(len(ranked), func(i int) bool { return ranked[i].wrong(c) > maxWrong || errors[i+1] > reach*float64(allowed) })
	best := outlook{guesses: int(scale * float64(worthy)), estimate: 1 - errors[len(ranked)]/float64(p.rows())}
	const bands = 200
	bestWorth := 0.0
	for draws := min(max(p.rows()*3/100, minDraws), 5*minDraws); draws < best.guesses; draws += draws / 12 {
		tolerance := audit.Test{Guesses: best.guesses, Draws: draws, Allowed: allowed, Risk: p.Risk}.Tolerance()
		if tolerance < 0 {
			continue
		}
		share, standing, regret, likely := float64(draws)/float64(best.guesses), 0.0, 0.0, 0
		for band := 1; band <= bands; band++ {
			// The wrong draws above this band are about normal, with room for a calibration that is off.
			mean := share * errors[band*worthy/bands]
			spread := math.Sqrt(mean*(1-share) + doubt*mean*doubt*mean + 0.1)
			chance := math.Erfc((mean-float64(tolerance)-0.5)/spread/math.Sqrt2) / 2
			if standing, regret = standing+chance, regret+(1-chance)*float64(bands-band)/bands; chance > 0.5 {
				likely = band
			}
		}
		// A few more draws are worth it if they make a deep cut unlikely.
		each := float64(best.guesses-draws) / bands
		if worth := (standing - caution*regret) * each; worth > bestWorth || best.draws == 0 {
			bestWorth, best.draws, best.saved, best.likely = worth, draws, int(standing*each), likely*best.guesses/bands
		}
		if float64(best.guesses-draws) < bestWorth {
			break
		}
	}
	return best
}
