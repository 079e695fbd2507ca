package batches

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const (
	// An excerpt starts a little before the word that matters.
	wordsBefore, wordsShown = 2, 10
	maxExcerptRunes         = 70
	maxExcerptParts         = 3
	// maxRivals is how many neighbours on each side a batch is told apart from.
	maxRivals = 30
)

// wordsOf lists what a plan asks, with the parts that people change most often first.
func wordsOf(plan *job.Plan) []string {
	var prompts, rest []string
	for _, ask := range plan.Asks() {
		prompts = slices.Concat(prompts, []string{ask.PromptTemplate, ask.SystemPrompt}, ask.CachedPrompts)
		if rest = append(rest, schemaSyntax.ReplaceAllString(string(ask.OutputSchema), " "), ask.Params.ReasoningEffort); ask.Params.Temperature != nil {
			rest = append(rest, fmt.Sprint("temperature ", *ask.Params.Temperature))
		}
	}
	for _, step := range plan.Steps {
		prompts = append(prompts, step.Run, step.Check)
	}
	return strings.Fields(strings.Join(slices.Concat(prompts, []string{endOfPrompts}, rest), " "))
}

const endOfPrompts = "|"

// schemaSyntax leaves of a schema its names, types and choices.
var schemaSyntax = regexp.MustCompile(`"(type|properties|enum|items)":("object")?|"required":\[[^]]*]|"additionalProperties":false|[][{}",:]`)

// Excerpts gives for each plan enough of its prompt to tell it from the others.
func Excerpts(plans []*job.Plan) []string {
	var all [][]string
	for _, plan := range plans {
		all = append(all, wordsOf(plan))
	}
	excerpts := make([]string, len(all))
	for i, words := range all {
		excerpts[i] = excerpt(words, all[max(i-maxRivals, 0):min(i+maxRivals, len(all))])
	}
	return excerpts
}

// excerpt shows words from where they first part from a rival, and again until no rival is left.
func excerpt(words []string, rivals [][]string) string {
	var forks []int
	for _, rival := range rivals {
		at := 0
		for at < len(words) && at < len(rival) && words[at] == rival[at] {
			at++
		}
		if at < max(len(words), len(rival)) {
			forks = append(forks, at)
		}
	}
	if slices.Sort(forks); forks == nil {
		forks = []int{0}
	}
	var parts []string
	shown, end := 0, slices.Index(words, endOfPrompts)
	for _, fork := range forks {
		if fork < shown {
			continue
		}
		from := max(fork-wordsBefore, 0)
		if shown = min(from+wordsShown, len(words)); fork <= end {
			// Where the prompt has ended, its last words tell it from a longer one.
			shown = min(shown, end)
			from = max(min(from, shown-wordsShown), 0)
		}
		if fork > end {
			from = max(from, end+1)
		}
		part := text.Line(strings.Join(words[from:shown], " "), maxExcerptRunes+wordsShown)
		if from > 0 {
			part = "…" + part
		}
		if parts = append(parts, part); shown == end {
			shown++
		}
	}
	return strings.Join(parts[max(len(parts)-maxExcerptParts, 0):], " ")
}

// addExcerpts tells apart the batches that have one title.
func (s *Service) addExcerpts(ctx context.Context, all []*ledger.Batch, views []*job.Batch) {
	plans, titled := map[string][]*job.Plan{}, map[string][]*job.Batch{}
	for i, b := range all {
		plan, known := s.plans.Load(b.UID)
		if !known {
			stored, err := s.Store.Plan(ctx, b)
			if err != nil {
				continue // It has just been deleted.
			}
			plan, _ = s.plans.LoadOrStore(b.UID, stored)
		}
		plans[b.Title], titled[b.Title] = append(plans[b.Title], plan.(*job.Plan)), append(titled[b.Title], views[i])
	}
	for title, views := range titled {
		for i, excerpt := range Excerpts(plans[title]) {
			views[i].Prompt = excerpt
		}
	}
}
