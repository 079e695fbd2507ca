package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Show a batch's state, revision, spending and history",
		Args:  needs(batchArgument),
		RunE: a.inStore(func(ctx context.Context, args []string) error {
			b, err := a.svc.Batches.Show(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(b, func() {
				describeBatch(a.out, b)
				if err := a.describeSubmissions(ctx, a.out, b); err != nil {
					a.warn(err.Error())
				}
				describeHistory(a.out, b.History)
				if b.State == job.Running && !b.Hosted {
					a.explainNoHost(b)
				}
			})
		}),
	}
}

func describeBatch(s *terminal.Screen, b *job.Batch) {
	s.Field("Batch", "%s: %s", terminal.Strong.Of(b.ID), text.Line(b.Title, 200))
	s.Field("State", "%s, revision %d, since %s", stateOf(b), b.Revision, when(s, b.UpdatedAt))
	if b.PauseReason != nil {
		s.Field("Reason", "%s", b.PauseReason.Message)
	}
	if b.Delay != "" {
		s.Field("Waiting", "%s", terminal.Warning.Of(b.Delay))
	}
	if b.DatasetVersionID != nil {
		s.Field("Dataset", "%s", *b.DatasetVersionID)
	}
	if len(b.Models) > 0 {
		s.Field("Model", "%s", strings.Join(b.Models, ", "))
	}
	describePilot(s, b)
	s.Field("Items", "%s", countsOf(b.Counts))
	describeSpend(s, b)
	describeAgreement(s, b, true)
	if budget := b.Settings.GlobalBudget; !budget.IsZero() {
		s.Field("Budget", "%s", budget)
	}
	others := b.Settings
	others.GlobalBudget = job.Budget{}
	if described := changedSettings(job.Settings{}, others); described != "" {
		s.Field("Settings", "%s", described)
	}
	if b.Forecast != nil && len(b.Models) > 0 {
		describeForecast(s, b.Forecast)
	}
	if _, err := os.Stat(b.RunFolder); err == nil {
		s.Field("Run folder", "%s", nearby(b.RunFolder))
	}
}

// changedSettings lists the settings that differ, by their names in a job file.
func changedSettings(before, after job.Settings) string {
	fields := func(settings job.Settings) record.Record {
		encoded, _ := json.Marshal(settings) // They are plain numbers and strings.
		return record.Parse(encoded)
	}
	was := fields(before)
	var changes []string
	for _, field := range fields(after) {
		if old, _ := was.Get(field.Name); old == field.Value {
			continue
		}
		value := brief([]byte(field.Value))
		if strings.HasPrefix(string(field.Value), "{") {
			value = "{" + value + "}"
		}
		changes = append(changes, field.Name+": "+value)
	}
	return strings.Join(changes, ", ")
}

func describeHistory(s *terminal.Screen, history []job.Event) {
	s.Line("")
	table := s.Table(4, "REVISION", "WHEN", "CHANGE", "STATE", "DETAILS")
	var settings job.Settings
	for _, event := range history {
		var details []string
		if event.Reason != "" {
			details = append(details, event.Reason)
		}
		if event.Pilot > 0 {
			details = append(details, "a pilot of "+text.Count(event.Pilot, "row"))
		}
		if event.Items > 0 {
			details = append(details, text.Count(event.Items, "item"))
		}
		if event.Settings != nil {
			if event.Revision > 1 {
				details = append(details, changedSettings(settings, *event.Settings))
			}
			settings = *event.Settings
		}
		table.Row(fmt.Sprint(event.Revision), age(s, event.At), string(event.Action), toneOf(event.State), strings.Join(details, "; "))
	}
	table.Flush()
}
