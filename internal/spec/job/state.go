package job

import (
	"cmp"
	"slices"

	"github.com/tranche/tranche/internal/problem"
)

// State is where a batch stands.
type State string

// The states of a batch.
const (
	Ready     State = "ready"
	Running   State = "running"
	Paused    State = "paused"
	Completed State = "completed"
	Cancelled State = "cancelled"
)

// Action is a command, or an automatic change, that moves a batch.
type Action string

// The actions. Configure changes the run settings of a batch, and leaves it in its state.
const (
	Start     Action = "start"
	Pause     Action = "pause"
	Resume    Action = "resume"
	Cancel    Action = "cancel"
	Retry     Action = "retry"
	Rewind    Action = "rewind"
	Configure Action = "configure"
	Complete  Action = "complete"
	// Reopen follows when a library adds records to a completed batch.
	Reopen Action = "reopen"
)

// transitions is the one table of legal moves.
var transitions = map[Action]struct {
	from []State
	to   State
}{
	Start:     {[]State{Ready}, Running},
	Pause:     {[]State{Running}, Paused},
	Resume:    {[]State{Paused}, Running},
	Cancel:    {[]State{Ready, Running, Paused}, Cancelled},
	Retry:     {[]State{Paused, Completed, Cancelled}, Paused},
	Rewind:    {[]State{Paused, Completed, Cancelled}, Paused},
	Configure: {[]State{Ready, Running, Paused, Completed, Cancelled}, ""},
	Complete:  {[]State{Running}, Completed},
	Reopen:    {[]State{Completed}, Paused},
}

// Allows says whether the action is legal in this state.
func (s State) Allows(action Action) bool { return slices.Contains(transitions[action].from, s) }

// After returns the state that the action leads to, or an error that says what
// can be done with the batch instead.
func (s State) After(action Action, batchID string) (State, error) {
	if s.Allows(action) {
		return cmp.Or(transitions[action].to, s), nil
	}
	instead := map[State]string{
		Ready:     "start it with: `tranche start %[2]s`",
		Running:   "to stop it, type: `tranche pause %[2]s`",
		Paused:    "continue it with: `tranche resume %[2]s`",
		Completed: "to redo its failed items, type: `tranche retry %[2]s`",
		Cancelled: "to make its items pending again, type: `tranche retry %[2]s`",
	}
	return s, problem.New(problem.IllegalTransition, "cannot %s batch %s, which is %s; "+instead[s], action, batchID, s)
}
