package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// maxShown bounds each text in an attempt. --json has them whole.
const maxShown = 2000

func (a *app) attemptsCommand() *cobra.Command {
	var ref results.ItemRef
	command := &cobra.Command{
		Use:   "attempts ID --item-key KEY",
		Short: "Show what was sent for one item, and what came back",
		Long:  "Show each attempt of one item: what was sent, the raw reply, the error, usage and\ntiming, and a pipeline's record after each step. Long texts are cut; --json has them whole.",
		Args: cobra.MatchAll(needs(batchArgument), func(command *cobra.Command, _ []string) error {
			if (ref.Key != "") == command.Flags().Changed("row") {
				return errors.New("attempts needs either --item-key KEY or --row N")
			}
			return nil
		}),
		RunE: a.inStore(func(ctx context.Context, args []string) error {
			item, err := a.svc.Results.Item(ctx, args[0], ref)
			if err != nil {
				return err
			}
			return a.print(item.History, func() { describeItem(a.out, item) })
		}),
	}
	command.Flags().StringVar(&ref.Key, "item-key", "", "the item whose key starts with `KEY`")
	command.Flags().Int64Var(&ref.Row, "row", 0, "the item of row `N`")
	return command
}

func describeItem(s *terminal.Screen, item *results.ItemRecord) {
	s.Field("Item", "row %d, %s", item.Row, toneOf(item.State))
	s.Field("Key", "%s", item.Key)
	s.Field("Trace", "%s", item.TraceID)
	s.Field("Input", "%s", text.Clip(string(item.Input), maxShown))
	if len(item.Artifacts) > 0 {
		paths := make([]string, len(item.Artifacts))
		for i, path := range item.Artifacts {
			paths[i] = nearby(path)
		}
		s.Field("Artifacts", "%s", strings.Join(paths, "\n"))
	}
	if item.State == job.ItemSkipped {
		s.Field("Skipped", "it had nothing to ask, or no step to run, so nothing was sent")
	}
	for _, attempt := range item.History {
		s.Line("")
		describeAttempt(s, attempt)
	}
}

func describeAttempt(s *terminal.Screen, attempt *transcript.Attempt) {
	s.Line("%s %s in %s, at %s", terminal.Strong.Of(fmt.Sprintf("Attempt %d, step %s:", attempt.Number, attempt.Step)), toneOf(attempt.State),
		text.Duration(attempt.Seconds), when(s, attempt.StartedAt))
	show := func(label, value string) {
		if value != "" {
			s.Field(label, "%s", text.Clip(strings.TrimSpace(value), maxShown))
		}
	}
	if pack := attempt.Pack; pack != nil {
		s.Field("Pack", "number %d in a pack of %d, whose other rows are left out here. Row %d has the whole reply", pack.Place, pack.Rows, pack.FirstRow)
	}
	if request := attempt.Request; request != nil {
		s.Field("Model", "%s: %s", attempt.Model, usageOf(attempt.Usage))
		show("System", strings.Join(append([]string{request.System}, request.Cached...), "\n"))
		for _, message := range request.Messages {
			show(map[model.Role]string{model.User: "User", model.Assistant: "Assistant"}[message.Role], message.Text)
			for _, file := range message.Attachments {
				show("Attached", file.Name)
			}
			for _, call := range message.ToolCalls {
				show("Tool call", call.Name+" "+call.Arguments)
			}
			for _, result := range message.ToolResults {
				show("Tool result", result.Text)
			}
		}
	}
	for _, event := range attempt.Events {
		if event.Outcome == "" && event.Model != "" && (event.Message != "" || event.State == "reused") {
			show("Call", strings.TrimSuffix(string(event.State)+": "+event.Message, ": "))
		}
	}
	show("Raw reply", attempt.RawReply)
	show("Output", string(attempt.Output))
	show("Record", string(attempt.Record))
	if fault := attempt.Error; fault != nil {
		s.Field("Error", "%s: %s", terminal.Bad.Of(fault.Code), fault.Message)
	}
}
