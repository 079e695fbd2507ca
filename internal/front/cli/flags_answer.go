package cli

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/spec/job"
)

// answerFlags say how answers are drawn.
type answerFlags struct {
	temperature *float64
	confidence  bool
	votes       int
}

func (f *answerFlags) register(flags *pflag.FlagSet) {
	flags.Var(&setting[float64]{into: &f.temperature, parse: parseTemperature, of: &job.Settings{}}, "temperature", "the sampling temperature `T`, from 0 to 2 (default: the model's own)")
	flags.BoolVar(&f.confidence, "confidence", false, "give each choice a confidence, from the model's log-probabilities")
	flags.IntVar(&f.votes, "votes", 0, "ask each row up to `K` times, and take the majority; its share is the confidence")
}

func parseTemperature(typed string) (float64, error) {
	if t, err := strconv.ParseFloat(typed, 64); err == nil && 0 <= t && t <= 2 {
		return t, nil
	}
	return 0, errors.New("it must be a number from 0 to 2")
}

func (f *answerFlags) override(j *job.Job) {
	j.Params.Temperature = cmp.Or(f.temperature, j.Params.Temperature)
	if f.confidence || f.votes != 0 {
		j.ForgetFile()
		j.Confidence, j.Votes = f.confidence, f.votes
	}
}
