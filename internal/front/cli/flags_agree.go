package cli

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/spec/job"
)

// agreeFlags let a cheap guesser answer the easy rows.
type agreeFlags struct{ job.Cascade }

func (f *agreeFlags) register(flags *pflag.FlagSet) {
	share := func(into **job.Share) pflag.Value {
		return &setting[job.Share]{into: into, parse: job.ParseShare, of: &job.Settings{}}
	}
	flags.Var(share(&f.Agree), "agree", "guess the easy rows, and certify that this `SHARE` of answers, such as 95%, equals the model's own")
	flags.Var(share(&f.Risk), "risk", "the `CHANCE` that --agree misses its share (default 5%)")
	flags.StringVar(&f.Embed, "embed", "", "give the classifier of --agree the embeddings of `MODEL`")
	flags.StringVar(&f.First, "first", "", "with --agree, have this cheaper `MODEL` guess in place of the classifier")
}

func (f *agreeFlags) override(j *job.Job) {
	if f.Cascade != (job.Cascade{}) {
		j.ForgetFile()
	}
	j.Cascade = job.Cascade{Agree: cmp.Or(f.Agree, j.Agree), Risk: cmp.Or(f.Risk, j.Risk), Embed: cmp.Or(f.Embed, j.Embed), First: cmp.Or(f.First, j.First)}
}
