package agent

import (
	"fmt"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// raisesCap says whether a reply is to be asked for again with a higher cap, which uses no attempt.
func (c *conversation) raisesCap(filled bool, outputCap int64) bool {
	return filled && c.Settings.OutputCap() == 0 && outputCap < job.CapLimit(c.route.Target.Traits)
}

// truncated is the fault of a reply that was cut off for good.
func (c *conversation) truncated(outputCap int) *job.Fault {
	switch set := c.Settings.OutputCap(); {
	case outputCap < set && c.Settings.ItemBudget.CountsOutput():
		return cutOff(outputCap, "that is all that the item's budget had left")
	case set > 0:
		return cutOff(outputCap, "raise --max-output-tokens")
	case int64(outputCap) >= job.CapLimit(c.route.Target.Traits):
		return cutOff(outputCap, "that is as long as a reply can be, so ask for less")
	}
	return cutOff(outputCap, "it ended sooner than that, so the server's context or its own limit is too small")
}

func cutOff(outputCap int, advice string) *job.Fault {
	return &job.Fault{Code: job.Truncated, Message: fmt.Sprintf("the reply was cut off, with a cap of %s; %s", text.Count(outputCap, "token"), advice)}
}
