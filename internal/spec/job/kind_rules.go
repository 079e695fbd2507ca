package job

// Rules are what most often differs between the kinds of batch once they are planned.
type Rules struct {
	// Reuses says that items take the answers of earlier batches.
	Reuses bool
	// Copyable says that a new job can be made from the batch's.
	Copyable bool
	// Sequential items are a session's prompts. By default they run in order and stop at a failure.
	// Their answers are printed and not saved, and the same line runs them anew once they have completed.
	Sequential bool
	// NeedsProgram says that only a Go program has the steps, and knows the fields of the records.
	NeedsProgram bool
	// LiveOnly says that no call goes to a provider's batch API.
	LiveOnly bool
}

var rules = map[Kind]Rules{
	Table:      {Reuses: true, Copyable: true},
	PromptList: {Sequential: true},
	Library:    {NeedsProgram: true},
	Requests:   {LiveOnly: true},
}

// Rules says how batches of the kind behave.
func (k Kind) Rules() Rules { return rules[k] }

// StoppedAtFailure says whether a batch was paused at a failed item, with which it goes on when it is launched again.
func (k Kind) StoppedAtFailure(pause *Fault) bool {
	return k.Rules().Sequential && pause != nil && pause.Code == PausedItemFailed
}
