package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// setting is a flag that sets one run setting, and leaves it nil otherwise.
type setting[T any] struct {
	into  **T
	parse func(string) (T, error)
	// of is checked after each change, so that an error names its flag.
	of    *job.Settings
	typed string
}

func (s *setting[T]) String() string { return s.typed }

func (s *setting[T]) Type() string { return fmt.Sprintf("%T", *new(T)) }

func (s *setting[T]) Set(typed string) error {
	value, err := s.parse(typed)
	if err != nil {
		return err
	}
	*s.into, s.typed = &value, typed
	return s.of.Validate()
}

func parseCount(typed string) (int, error) {
	n, err := strconv.Atoi(typed)
	if err != nil {
		return 0, errors.New("it must be a whole number")
	}
	return n, nil
}

func parseSeconds(typed string) (float64, error) {
	if seconds, err := strconv.ParseFloat(typed, 64); err == nil {
		return seconds, nil
	}
	duration, err := time.ParseDuration(typed)
	if err != nil {
		return 0, errors.New("write seconds, or a duration such as 90s or 10m")
	}
	return duration.Seconds(), nil
}

func parseText(typed string) (string, error) { return typed, nil }

// settingsFlags are the run settings, which run, start, resume and retry can change.
type settingsFlags struct {
	settings           job.Settings
	budget, itemBudget []string
}

func (f *settingsFlags) register(flags *pflag.FlagSet) {
	s := &f.settings
	count := func(into **int) pflag.Value { return &setting[int]{into: into, parse: parseCount, of: s} }
	words := func(into **string) pflag.Value { return &setting[string]{into: into, parse: parseText, of: s} }
	flags.StringArrayVar(&f.budget, "budget", nil, "the batch's lifetime `LIMIT`: 5usd, 200000tokens, 500calls or 3600seconds (repeatable)")
	flags.StringArrayVar(&f.itemBudget, "item-budget", nil, "each item's `LIMIT`, written as for --budget (repeatable)")
	flags.Var(&setting[job.Price]{into: &s.Price, parse: job.ParsePrice, of: s}, "price", "the model's price as `IN,OUT`, in dollars for a million tokens")
	flags.VarP(count(&s.Concurrency), "concurrency", "c", "at most `N` calls in flight (default: adapts, up to 512)")
	flags.Var(count(&s.MaxOutputTokens), "max-output-tokens", "cap each reply at `N` tokens (default: adapts to the replies)")
	flags.Var(count(&s.MaxRetries), "max-retries", "ask again up to `N` times after an invalid answer (default 2)")
	flags.Var(count(&s.MaxTurns), "max-turns", "allow an agent `N` model calls in one attempt (default 50)")
	flags.Var(&setting[float64]{into: &s.TimeoutSeconds, parse: parseSeconds, of: s}, "timeout", "the working `TIME` for one attempt, such as 90s (default 10m)")
	flags.VarPF(&setting[bool]{into: &s.Dedupe, parse: strconv.ParseBool, of: s}, "dedupe", "", "ask identical prompts once, and give their rows the same answer").NoOptDefVal = "true"
	flags.Var(words(&s.FallbackProfile), "fallback-profile", "the `MODEL` or profile for attempts after the first")
	flags.Var(words(&s.Delivery), "delivery", "`HOW` calls travel: live (default); or, at half price, flex for the provider's slower tier, or batch for its batch API")
	flags.Var(words(&s.Deadline), "deadline", "finish by `WHEN`, such as 6h or 18:00, going live if the provider's batch is slow")
}

func (f *settingsFlags) read() (_ job.Settings, err error) {
	if f.settings.GlobalBudget, err = job.ParseBudget(f.budget); err != nil {
		return f.settings, problem.New(problem.Usage, "--budget: %w", err)
	}
	if f.settings.ItemBudget, err = job.ParseBudget(f.itemBudget); err != nil {
		return f.settings, problem.New(problem.Usage, "--item-budget: %w", err)
	}
	return f.settings, nil
}
