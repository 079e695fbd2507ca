package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const (
	// usualPilot is enough rows to forecast a cost to within about a twentieth.
	usualPilot = 60
	// rowsForAgreement is about the smallest table from which a classifier learns enough to save anything.
	rowsForAgreement = 1000
)

// priceSheet is what a draft would take.
type priceSheet struct {
	*preflight.Preflight
	Draft    *draft
	Digest   string
	Pilot    string
	Cautions []phrase
	Savings  []saving
	// Blocked says why no host can run it, or is nil.
	Blocked phrase
	// BadRows counts all that will fail without a call.
	BadRows int64
}

// saving is a cheaper way to run, and the field that turns it on.
type saving struct{ Title, Gain, Catch, Field, Value string }

// digest tells whether a draft is still the one whose price was shown.
func (d *draft) digest() string {
	form := maps.Clone(d.Form)
	form.Del("batch")
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(form.Encode())))
}

func (s *Server) checkDraft(ctx context.Context, d *draft, request preflight.Request) (*preflight.Preflight, error) {
	var err error
	if request.Job, err = s.jobOfDraft(d); err != nil {
		return nil, err
	}
	request.Fresh, request.Draw.Like = d.Form.Get("fresh") != "", d.Form.Get("from")
	return s.preflight(ctx, request)
}

func (s *Server) pricePage(r *http.Request) (*view, error) {
	d, err := s.draftOf(r)
	if err != nil {
		return nil, err
	}
	p, err := s.checkDraft(r.Context(), d, preflight.Request{DryRun: true})
	if err != nil {
		return s.backToDraft(r, d, err)
	}
	sheet := &priceSheet{
		Preflight: p, Draft: d, Digest: d.digest(), Cautions: d.place().words(p.Warnings), BadRows: max(p.Dataset.InvalidRows, int64(len(p.Errors))),
		Pilot: cmp.Or(noteOf(r).Typed.Get("pilot"), d.Form.Get("pilot"), fmt.Sprint(min(usualPilot, p.Rows/2))),
	}
	if err := s.unlessOthersWork(r.Context(), s.svc.Preflight.CheckKeys(r.Context(), p)); err != nil {
		sheet.Blocked = d.place().word(problem.MessageOf(err))
	}
	if !d.isFile() && p.RowsLeft() > 0 {
		sheet.Savings = s.savingsFor(p)
	}
	return &view{template: "preflight", Title: "Check before you start", Section: "new", Data: sheet}, nil
}

// savingsFor lists the cheaper ways that suit a job, and that it does not use.
func (s *Server) savingsFor(p *preflight.Preflight) (all []saving) {
	gain := func(share float64) string {
		if p.Forecast == nil || p.Forecast.CostUSD == nil || p.Forecast.CostUSD.Expected == 0 {
			return "About " + text.Percent(share) + " less"
		}
		return fmt.Sprintf("About %s less, or %s", price.Rough(share*p.Forecast.CostUSD.Expected), text.Percent(share))
	}
	if pack := p.Pack; pack != nil && pack.Suggested {
		all = append(all, saving{fmt.Sprintf("Ask about %d rows in each call", pack.Rows), gain(pack.Saving), "Rows in one call can sway each other, so compare two pilots.", "pack", fmt.Sprint(pack.Rows)})
	}
	if twins := p.Reuse.Duplicates; twins > 0 && !p.Settings.Dedupes() {
		all = append(all, saving{"Ask identical prompts once", gain(portion(twins, p.Reuse.Paid)), text.Count(twins, "row") + " would take the answer of an earlier one.", "dedupe", "true"})
	}
	if answers := p.Pipeline().Answers(); p.Promise == "" && p.Rows >= rowsForAgreement && len(answers.Fields) > 0 && !slices.ContainsFunc(answers.Fields, func(f review.Field) bool { return f.Choices == nil || f.IsList }) {
		all = append(all, saving{"Ask only about the hard rows", "Up to two thirds less, if the rows can be learnt", "An audit shows that at least 95% of the answers equal the model's own.", "agree", "95%"})
	}
	for _, way := range []saving{
		{"Use the flex tier", gain(0.5), "Calls may wait for minutes.", "delivery", "flex"},
		{"Use the provider's batch", gain(0.5), "Answers can take a day.", "delivery", "batch"},
	} {
		if settings := (job.Settings{Delivery: &way.Value}); !p.Settings.IsDiscounted() && s.svc.Lifecycle.ValidateSettings(p.Pipeline(), settings.Over(p.Settings)) == nil {
			all = append(all, way)
		}
	}
	return all
}

// launchDraft carries out a button of the price page.
func (s *Server) launchDraft(r *http.Request) (*view, error) {
	d, err := s.draftOf(r)
	if err != nil {
		return nil, err
	}
	in, back := reader{Values: r.PostForm}, d.Path()+"/price"
	if in.Get("digest") != d.digest() {
		return s.refuse(r, back, problem.New(problem.StaleRevision, "the job was changed after that price was shown, so nothing was started. This is its price now"))
	}
	if field, value, chosen := strings.Cut(in.Get("use"), "="); chosen {
		d.Form.Set(field, value)
		return &view{redirect: back}, s.putDraft(r.Context(), d)
	}
	b, err := s.launch(r.Context(), d, &in)
	if err != nil {
		return s.refuse(r, back, err)
	}
	d.Form.Set("batch", b.ID)
	if err := s.putDraft(r.Context(), d); err != nil {
		return nil, err
	}
	if from := d.Form.Get("from"); from != "" && from != b.ID {
		return s.leave(r, "/batches/"+b.ID, note{Notice: say("This is a copy. ").link("Compare it with the original", "/compare?"+url.Values{"batch": {from, b.ID}}.Encode())})
	}
	return &view{redirect: "/batches/" + b.ID}, nil
}

func (s *Server) launch(ctx context.Context, d *draft, in *reader) (*job.Batch, error) {
	do, pilot := in.Get("do"), 0
	if do == "pilot" {
		if pilot = in.count("pilot", 0); pilot == 0 {
			in.refuse("pilot", "a number of rows, from 1 upwards")
		}
	}
	p, err := s.checkDraft(ctx, d, preflight.Request{RetryFailed: in.flag("retry"), Corrections: in.word("corrections"), Pilot: pilot})
	if err = cmp.Or(in.err, err); err != nil {
		return nil, err
	}
	if do == "create" {
		return s.svc.Preflight.Create(ctx, p)
	}
	if err := s.unlessOthersWork(ctx, s.svc.Preflight.CheckKeys(ctx, p)); err != nil {
		return nil, err
	}
	return s.svc.Preflight.Launch(ctx, p)
}
