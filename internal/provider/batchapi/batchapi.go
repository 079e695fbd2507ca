// Package batchapi is the interface to the providers' batch services, which
// answer within a day or so at half the price.
//
// A caller that must neither lose a submission nor pay for it twice keeps this order:
//
//  1. Record an Intent durably, then Submit under its token.
//  2. Record the Status.ID. After a crash, or an error with MaybeBilled set,
//     Find the submission instead, and submit again only once it is Absent.
//  3. Poll until it has Ended, and settle each of its Results by id.
//  4. Send again what was not run or has no result, and Tidy.
//
// No method resends anything or has a time limit of its own. A provider's
// refusal is a *model.Error.
package batchapi

import (
	"context"
	"crypto/rand"
	"iter"
	"time"

	"github.com/tranche/tranche/model"
)

// Faults that only batches meet.
const (
	// QueueFull means that nothing was run or billed, and that the same lines,
	// or fewer of them, may be taken once earlier submissions have ended.
	QueueFull model.Fault = "queue_full"
	// Gone means that the provider does not know the submission or no longer has its results.
	Gone model.Fault = "gone"
)

// API is one model's batch service. It is safe for concurrent use.
type API interface {
	// Limits does no I/O.
	Limits() Limits

	// Encode returns a request as one line, which can be stored and be part of
	// any later submission. The id has 1 to 32 ASCII letters, digits, hyphens or
	// underscores, and is unique in the submission. Encode does no I/O.
	Encode(id string, request *model.Request) ([]byte, error)

	// Submit reads all the lines into a temporary file, then sends them under a
	// token from NewToken that no other call of Submit was given. Unless its
	// error is a *model.Error with MaybeBilled set, a failure submitted nothing.
	Submit(ctx context.Context, token string, lines iter.Seq2[[]byte, error]) (Status, error)

	// Find looks for a submission whose id was not recorded. The Status is set only with Found.
	Find(ctx context.Context, intent Intent) (Status, Finding, error)

	// Poll returns the present status of the submission with this Status.ID.
	Poll(ctx context.Context, id string) (Status, error)

	// Cancel asks for a submission to end early, and does nothing to one that
	// has ended. What was answered is billed, so polling goes on as before.
	Cancel(ctx context.Context, id string) error

	// Results streams the results of an ended submission, in any order, as often
	// as it is asked. An error ends the stream, and leaves the rest unknown.
	// Otherwise a line with no result was not run, unless fewer responses came
	// than Status.Answered: it may then have been billed.
	Results(ctx context.Context, id string) iter.Seq2[Result, error]

	// Tidy deletes the file that Submit uploaded, if there is one, since it holds
	// rows and counts against a quota. Call it once the submission has ended.
	Tidy(ctx context.Context, id string) error
}

// Of returns a model's batch service, if its provider has one that is supported.
func Of(m model.Model) (API, bool) {
	offered, ok := m.(interface{ BatchAPI() API })
	if !ok {
		return nil, false
	}
	api := offered.BatchAPI()
	return api, api != nil
}

// NewToken returns a name for one submission that no other has.
func NewToken() string { return rand.Text()[:26] }

// Limits bound one submission.
type Limits struct {
	Requests int
	// Bytes bounds the sum of the lengths of the lines that Encode returned.
	Bytes int64
	// Window is how long the provider may take. Azure alone goes on after it.
	Window time.Duration
	// NoLiveCalls is set where a model that takes batches refuses Generate, as
	// an Azure batch deployment does, so that no row can be tried live first.
	NoLiveCalls bool
	// KeepsPartial is set where answers so far are sure to be returned after a
	// submission is cancelled or expires.
	KeepsPartial bool
}

// Status is a submission as the provider reports it.
type Status struct {
	ID    string
	Ended bool
	// Answered and Failed count requests. Some providers give 0 until the end.
	Answered, Failed int
	// Fault is set when the provider took the submission and then ended it for a
	// fault of the whole, such as QueueFull or an unknown model.
	Fault *model.Error
}

// Result is the outcome of one line. Exactly one of its last three fields is set.
type Result struct {
	// ID is the one given to Encode.
	ID       string
	Response *model.Response
	Err      *model.Error
	// NotRun is set for a request that was neither answered nor billed.
	NotRun Reason
}

// Reason says why a request was not run.
type Reason string

// The reasons.
const (
	Expired   Reason = "expired"
	Cancelled Reason = "cancelled"
)

// Intent is what is known of a call of Submit whose outcome is not.
type Intent struct {
	Token string
	// Requests is the number of lines.
	Requests int
	// Began is a time before Submit was called. Stopped is one after it could
	// last have sent anything: when it returned, or when its process was first
	// found dead. Both are on the caller's clock, and stay the same between calls of Find.
	Began, Stopped time.Time
	// Others, which is optional, are ids known to belong to other tokens.
	// Naming them saves waiting for them at a provider that keeps no label.
	Others []string
}

// Finding is what a search showed.
type Finding string

// The findings.
const (
	// Found is proof that the submission was made, under this very token.
	Found Finding = "found"
	// Absent is proof that it was not, so that its lines can be submitted again.
	Absent Finding = "absent"
	// Unsure means ask again later. The submission may not be listed yet; or,
	// at Anthropic, one that could be it has not ended, which can take a day.
	Unsure Finding = "unsure"
)
