package web

import (
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// advice says why a batch is not moving, and what to do about it.
type advice struct {
	Title, Remedy string
	Detail        phrase
	// Calm marks a stop that was asked for, and OpensSettings one that a setting can cure.
	Calm, OpensSettings bool
	// OffersCopy marks one after which a changed job may be the way on.
	OffersCopy bool
	// OffersModels marks one that a key can cure.
	OffersModels bool
}

var pauseAdvice = map[string]advice{
	job.PausedByUser:      {Title: "Paused", Remedy: "Finished rows are kept. Resume when you are ready.", Calm: true},
	job.PausedInterrupted: {Title: "The program that ran this batch was stopped", Remedy: "Finished rows are kept. Resume to go on here.", Calm: true},
	job.PausedPilot: {Title: "The pilot has ended", Calm: true, OffersCopy: true,
		Remedy: "Read the answers and the forecast below. If they are good, resume to run the rest: the pilot's rows are not paid for again."},
	job.PausedBudget: {Title: "The next call would not fit the budget", OpensSettings: true,
		Remedy: "Raise the budget, or lower the longest reply so that each call reserves less, and resume. A project budget is raised in the server's configuration."},
	job.PausedAuth: {Title: "The provider refused the key", OffersModels: true,
		Remedy: "No row failed for this. Whoever runs the server must set a valid key and restart it. Then resume."},
	job.PausedQuota: {Title: "The account has no credit or quota left", Remedy: "No row failed for this. Add credit at the provider, then resume."},
	job.PausedBadRequest: {Title: "The provider refused the request itself", OffersCopy: true,
		Remedy: "No row failed for this. If a run setting is at fault, change it and resume."},
	job.PausedUnreachable: {Title: "The provider could not be reached", Remedy: "No row failed for this. Resume once it is up and the server can reach it."},
	job.PausedFailureRate: {Title: "The first rows all failed in the same way", OffersCopy: true,
		Remedy: "That points to the job, and not to the rows. Open a failed item to see why. Resuming goes on as it is."},
	job.PausedItemFailed: {Title: "An item failed, and this batch stops at a failure", Remedy: "Retry the item, or resume to go on without it."},
}

// adviceFor is nil for a batch that is moving or has ended.
func adviceFor(b *job.Batch) *advice {
	switch {
	case b.State == job.Ready:
		return &advice{Title: "Ready to start", Remedy: "Nothing has been sent. A pilot runs a sample of the rows first, and forecasts the rest.", Calm: true}
	case b.PauseReason != nil:
		a, known := pauseAdvice[b.PauseReason.Code]
		if !known {
			a = advice{Title: "Paused", Remedy: "Resume once that is mended."}
		}
		if b.PauseReason.Code != job.PausedPilot {
			a.Detail = place{}.word(problem.MessageOf(b.PauseReason))
		}
		if b.InPilot() {
			a.Remedy += " This is a pilot: resuming runs only what is left of its " + text.Count(b.Pilot.Rows, "row") + "."
		}
		return &a
	case b.Delay != "":
		return &advice{Title: "Calls are waiting", Detail: say("%s", b.Delay), Remedy: "No row fails for this, and the batch goes on by itself."}
	case b.State != job.Running || b.Hosted:
		return nil
	case b.Declined != "":
		return &advice{Title: "No host can run this batch", Detail: say("%s", b.Declined), OffersModels: true, Remedy: "Whoever runs the server must mend that and restart it. The batch then goes on by itself."}
	case b.Kind.Rules().NeedsProgram:
		return &advice{Title: "This batch belongs to a Go program", Remedy: "Run that program to go on with it.", Calm: true}
	}
	return nil
}
