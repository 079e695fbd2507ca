package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/upkeep"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) workersCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "workers",
		Short: "List the live hosts of a store on Postgres, and what they hold",
		Args:  needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			there, err := a.openIfThere(command.Context())
			if err != nil {
				return err
			}
			if !there || !a.svc.Store.IsCluster() {
				return a.print([]upkeep.Worker{}, func() {
					a.say.Line("Only a store on Postgres lists its workers. Name one with --store or TRANCHE_STORE.")
				})
			}
			workers, err := a.svc.Upkeep.Workers(command.Context())
			if err != nil || len(workers) == 0 {
				return a.nothingThere(err, "workers", "worker")
			}
			return a.print(workers, func() { describeWorkers(a.out, workers) })
		},
	}
}

func describeWorkers(s *terminal.Screen, workers []upkeep.Worker) {
	table := s.Table(6, "WORKER", "MACHINE", "PID", "STATE", "BUSY", "SLOTS", "STARTED", "HOLDS")
	for _, w := range workers {
		state, slots := terminal.Good.Of("working"), "-"
		if w.Draining {
			state = terminal.Warning.Of("draining")
		} else if len(w.Batches) == 0 {
			state = terminal.Faint.Of("idle")
		}
		if w.Slots > 0 {
			slots = fmt.Sprint(w.Slots)
		}
		var holds []string
		for _, held := range w.Batches {
			holds = append(holds, fmt.Sprintf("%s: %s in %s", held.BatchID, text.Count(held.Rows, "row"), text.Count(held.Partitions, "partition")))
		}
		table.Row(w.ID, w.Machine, fmt.Sprint(w.PID), state, fmt.Sprint(w.Busy), slots, age(s, w.StartedAt), strings.Join(holds, "; "))
	}
	table.Flush()
}
