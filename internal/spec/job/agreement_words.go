package job

import (
	"fmt"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/text"
)

// NotTruth goes with every certificate.
const NotTruth = "Agreement is not truth: where the model is wrong, these answers are wrong with it."

// Progress words the phase, and how far its round has come.
func (a *Agreement) Progress() string {
	if a.RoundRows == 0 || a.Phase == Embedding {
		return a.Phase.Doing()
	}
	return fmt.Sprintf("%s, %s of %s in round %d", a.Phase.Doing(), text.Number(a.RoundDone), text.Count(a.RoundRows, "row"), a.Round)
}

// Promise words what the batch is to show.
func (a *Agreement) Promise() string {
	return fmt.Sprintf("%s of the answers equal %s's own", a.Target, a.Model)
}

// Verdict is a few sentences on what the promise has come to so far.
func (a *Agreement) Verdict(c Counts) []string {
	switch {
	case a.Phase == Plain && a.Certified:
		return []string{fmt.Sprintf("This was a plain run, in which %s gave every answer: %s.", a.Model, a.Reason)}
	case a.Phase == Plain:
		return []string{fmt.Sprintf("This is a plain run, in which %s gives every answer: %s.", a.Model, a.Reason)}
	case !a.Certified:
		return []string{fmt.Sprintf("It is not yet certified that %s, so no guess is shown or exported.", a.Promise())}
	}
	where := "on this machine"
	if a.CheapModel != LocalModel {
		where = "by " + a.CheapModel
	}
	certificate := fmt.Sprintf("At least %s (%s confidence; audited on %s).", a.Promise(), 1-a.Risk, text.Count(a.Audited, "row"))
	switch saved := a.SavedUSD; {
	case saved != nil && *saved > 0:
		certificate += " Saved about " + price.Rough(saved.Dollars()) + "."
	case saved != nil && *saved < 0:
		certificate += " That cost about " + price.Rough(-saved.Dollars()) + " more than a plain run."
	}
	split := fmt.Sprintf("%s: %s answered by %s, %s %s.", text.Count(c.Succeeded, "row"), text.Number(c.Succeeded-a.CheapRows), a.Model, text.Number(a.CheapRows), where)
	return []string{split, certificate, NotTruth}
}

// Warnings names the labels that the guesses seem to have lost. f may be nil.
func (f *AuditFindings) Warnings() (warnings []string) {
	if f == nil {
		return nil
	}
	for _, l := range f.Labels {
		if l.Vanishing {
			warnings = append(warnings, fmt.Sprintf("the rare label %q of %s may be vanishing: the model gave it to %s, of which %s had been guessed so; a higher agree keeps more of it",
				text.Clip(l.Label, 80), text.Clip(l.Field, 80), text.Count(l.Audited, "audited row"), text.Number(l.Agreed)))
		}
	}
	return warnings
}
