package batchapi_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
)

func (a account) find(intent batchapi.Intent) (batchapi.Status, batchapi.Finding) {
	a.Helper()
	status, finding, err := a.Find(a.Context(), intent)
	if err != nil || (finding == batchapi.Found) != (status.ID != "") {
		a.Fatalf("%s %+v: %v", finding, status, err)
	}
	return status, finding
}

// settle asks until the finding is sure.
func (a account) settle(intent batchapi.Intent) (batchapi.Status, batchapi.Finding) {
	a.Helper()
	for range 5 {
		if status, finding := a.find(intent); finding != batchapi.Unsure {
			return status, finding
		}
	}
	a.Fatal("the finding stays unsure")
	return batchapi.Status{}, batchapi.Unsure
}

func (a account) crowd(requests int) {
	for range 5 {
		a.server.AddForeign(requests)
	}
}

func TestAFaultAtAnyStagePaysOnce(t *testing.T) {
	for _, stage := range []fake.Stage{fake.Upload, fake.Create} {
		for _, after := range []bool{false, true} {
			for _, action := range []fake.Action{fake.Drop, fake.Fail} {
				t.Run(fmt.Sprint(stage, " ", after, " ", action), func(t *testing.T) {
					everyAccount(t, func(a account) { payOnce(a, stage, after, action) })
				})
			}
		}
	}
}

// payOnce hides the submission among others of its own size, on a later page of the list.
func payOnce(a account, stage fake.Stage, after bool, action fake.Action) {
	if a.provider == "anthropic" && stage == fake.Upload {
		stage = fake.Create
	}
	a.crowd(3)
	a.once(stage, after, action)
	intent, _, err := a.try(a.Context(), rows(3)...)
	if a.fault(err, model.Transient) != (stage == fake.Create) {
		a.Errorf("got %#v", err)
	}
	a.crowd(3)
	status, finding := a.settle(intent)
	if made := stage == fake.Create && after; made != (finding == batchapi.Found) {
		a.Fatalf("the submission is %s", finding)
	} else if !made {
		status.ID = a.submit(rows(3)...)
	}
	if got := a.answered(a.results(status.ID)); got != 3 || a.server.Bill().Submissions != 1 {
		a.Errorf("%d answers for %+v", got, a.server.Bill())
	}
}

func TestAStalledSubmissionIsNotCalledAbsent(t *testing.T) {
	everyAccount(t, func(a account) {
		ctx, giveUp := context.WithCancel(a.Context())
		defer giveUp()
		resume, stored := make(chan struct{}), make(chan struct{})
		a.server.Set(func(s *fake.Settings) {
			s.Hook = func(_ context.Context, stage fake.Stage, done bool) fake.Action {
				if stage == fake.Create && done {
					close(stored)
				} else if stage == fake.Create {
					giveUp()
					<-resume
				}
				return fake.Proceed
			}
		})
		intent, _, err := a.try(ctx, rows(2)...)
		if ctx.Err() == nil {
			a.Fatalf("the submission never stalled: %v", err)
		}
		// However slowly this test runs, the submission was given up just now.
		intent.Stopped = time.Now().Add(time.Minute)
		_, finding, findErr := a.Find(a.Context(), intent)
		close(resume)
		<-stored
		if !a.fault(err, model.Transient) || finding != batchapi.Unsure || findErr != nil {
			a.Errorf("%+v, then %s: %v", err, finding, findErr)
		}
		if _, finding := a.settle(intent); finding != batchapi.Found {
			a.Errorf("the submission is %s", finding)
		}
	})
}

func TestAnUnreadListProvesNothing(t *testing.T) {
	everyAccount(t, func(a account) {
		intent, _, _ := a.try(a.Context(), rows(2)...)
		a.once(fake.List, false, fake.Fail)
		if _, finding, err := a.Find(a.Context(), intent); finding != batchapi.Unsure || err == nil {
			a.Errorf("%s: %v", finding, err)
		}
	})
}

func TestFindAllowsForTheProvidersClock(t *testing.T) {
	for _, ahead := range []time.Duration{-3 * time.Hour, 3 * time.Hour} {
		everyAccount(t, func(a account) {
			a.server.Set(func(s *fake.Settings) { s.ClockAhead, s.NoLabels = ahead, true })
			intent, made, _ := a.try(a.Context(), rows(2)...)
			a.crowd(2)
			if status, finding := a.settle(intent); status.ID != made.ID {
				a.Errorf("%s %+v, with a clock %s ahead and no labels", finding, status, ahead)
			}
		})
	}
}

func TestAnthropicWaitsForProof(t *testing.T) {
	a := open(t, config.Profile{Provider: "anthropic", Model: "m"}, echo)
	a.server.Set(func(s *fake.Settings) { s.Hold, s.ClockAhead = true, -time.Hour })
	a.server.AddForeign(2)
	a.server.Set(func(s *fake.Settings) { s.ClockAhead = 0 })
	a.server.AddForeign(3)
	past := time.Now().Add(-time.Minute)
	unsent := batchapi.Intent{Token: batchapi.NewToken(), Requests: 2, Began: past, Stopped: past}
	expect := func(intent batchapi.Intent, want batchapi.Finding, when string) {
		t.Helper()
		if _, got := a.find(intent); got != want {
			t.Errorf("%s, not %s, %s", got, want, when)
		}
	}
	expect(unsent, batchapi.Absent, "beside submissions of another time or size")

	sent, made, _ := a.try(t.Context(), rows(2)...)
	expect(unsent, batchapi.Unsure, "while one like it runs")
	expect(sent, batchapi.Unsure, "while it runs")
	told := unsent
	told.Others = []string{made.ID}
	expect(told, batchapi.Absent, "when the one like it is known")

	a.server.Set(func(s *fake.Settings) { s.Hold = false })
	a.once(fake.Results, false, fake.Fail)
	if _, finding, err := a.Find(t.Context(), sent); finding != batchapi.Unsure || err == nil {
		t.Errorf("%s when the results cannot be read: %v", finding, err)
	}
	expect(unsent, batchapi.Absent, "once the one like it has ended")
	expect(sent, batchapi.Found, "once it has ended")
}
