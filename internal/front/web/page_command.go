package web

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// commandPage carries out a button's command, and leads back to its page.
func (s *Server) commandPage(r *http.Request) (*view, error) {
	id, action := r.PathValue("id"), job.Action(r.PathValue("action"))
	if !slices.Contains([]job.Action{job.Start, job.Pause, job.Resume, job.Cancel, job.Retry}, action) {
		return nil, problem.New(problem.NotFound, "there is nothing at %s", r.URL.Path)
	}
	in, overview := reader{Values: r.PostForm}, "/batches/"+url.PathEscape(id)
	c := command{
		ExpectedRevision: given(&in, "revision", int64(in.count("revision", 0))), Reason: in.word("reason"),
		ErrorCode: in.word("error_code"), Pilot: in.count("pilot", 0), Settings: in.settings(),
	}
	if c.Pilot == 0 && in.word("pilot") != "" {
		in.refuse("pilot", "a number of rows, from 1 upwards")
	}
	if in.Has("selection") {
		c.ItemKeys = append([]string{}, in.Values["item"]...)
	}
	fault := in.err
	if fault == nil {
		fault = s.carryOut(r.Context(), id, action, c, in.Get("then") != "wait")
	}
	if code := problem.CodeOf(fault); code == problem.StaleRevision || code == problem.IllegalTransition {
		fault = s.explainStale(r.Context(), id, action, c, fault)
	}
	if fault != nil {
		return s.refuse(r, backOr(r, overview), fault)
	}
	return &view{redirect: overview}, nil
}

// carryOut sets nothing running that no host can run. With resumes, a retry goes on at once.
func (s *Server) carryOut(ctx context.Context, id string, action job.Action, c command, resumes bool) error {
	if resumes = resumes && action == job.Retry; resumes || action == job.Start || action == job.Resume {
		b, p, err := s.svc.Batches.Load(ctx, id)
		if err != nil {
			return err
		}
		if b.Kind.Rules().NeedsProgram {
			resumes = false
		} else if err := s.unlessOthersWork(ctx, s.svc.Lifecycle.CheckKeys(ctx, p.Plan, c.Over(b.Settings))); err != nil {
			return err
		}
	}
	b, err := s.apply(ctx, id, action, c)
	if err == nil && resumes {
		// A pilot that is asked for, or under way, stays one.
		_, err = s.apply(ctx, id, job.Resume, command{ExpectedRevision: &b.Revision})
	}
	return err
}

// explainStale is nil if the command has been carried out already, as by the first of two clicks.
func (s *Server) explainStale(ctx context.Context, id string, action job.Action, c command, fault error) error {
	b, err := s.svc.Batches.Show(ctx, id)
	switch {
	case err != nil:
		return err
	case action == job.Pause && b.State == job.Paused, action == job.Cancel && b.State == job.Cancelled:
		return nil
	case problem.CodeOf(fault) != problem.StaleRevision || c.ExpectedRevision == nil:
		return fault
	}
	since := slices.DeleteFunc(b.History, func(e job.Event) bool { return e.Revision <= *c.ExpectedRevision })
	sameSettings := settingsForm(c.Over(b.Settings)).Encode() == settingsForm(b.Settings).Encode()
	if len(since) > 0 && since[0].Action == action && sameSettings && since[0].Pilot == int64(c.Pilot) && (c.ItemKeys == nil || since[0].Items == int64(len(c.ItemKeys))) {
		return nil
	}
	var happened []string
	for _, event := range since {
		happened = append(happened, strings.TrimSuffix(string(event.Action)+": "+event.Reason, ": "))
	}
	return problem.New(problem.StaleRevision, "the batch changed after that page was drawn (%s), and is now %s. Nothing was done. If you still want to %s it, press the button again",
		text.List(happened, 5), b.State, action)
}

// revision is a line of a batch's history, with the run settings that it changed.
type revision struct {
	job.Event
	Changes []string
}

func revisionsOf(history []job.Event) (all []revision) {
	before := url.Values{}
	for _, event := range history {
		line := revision{Event: event}
		if event.Settings != nil {
			after := settingsByName(*event.Settings)
			for _, name := range slices.Sorted(maps.Keys(after)) {
				if was := before.Get(name); was != after.Get(name) {
					line.Changes = append(line.Changes, strings.TrimSuffix(name+": "+after.Get(name)+", was "+was, ", was "))
				}
			}
			before = after
		}
		all = append(all, line)
	}
	return all
}

// settingsByName names each setting as its field is labelled.
func settingsByName(settings job.Settings) url.Values {
	named := url.Values{}
	encoded, _ := json.Marshal(settings) // Settings always marshal.
	var add func(prefix string, fields record.Record)
	add = func(prefix string, fields record.Record) {
		for _, field := range fields {
			key, value := prefix+field.Name, field.Value.Text()
			if inner := record.Parse([]byte(field.Value)); inner != nil {
				add(key+".", inner)
				continue
			}
			if strings.HasSuffix(key, "cost_usd") {
				value = "$" + value
			}
			named.Set(cmp.Or(controlsByKey[key].label, controlsByOption[key].label, strings.NewReplacer("_", " ", ".", ", ").Replace(key)), value)
		}
	}
	add("", record.Parse(encoded))
	return named
}
