package cli

import (
	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control/lifecycle"
)

// pilotFlags are the names of those that registerPilot adds.
var pilotFlags = []string{"pilot", "pilot-gold", "pilot-by"}

func registerPilot(flags *pflag.FlagSet, rows *int, draw *lifecycle.Draw) {
	flags.IntVar(rows, "pilot", 0, "run `N` sampled rows, forecast the rest, and pause")
	flags.StringVar(&draw.Gold, "pilot-gold", "", "draw the pilot from the rows that have a value in `COLUMN`")
	flags.StringVar(&draw.By, "pilot-by", "", "draw the pilot evenly over the values of `COLUMN`")
}
