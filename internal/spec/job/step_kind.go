package job

// StepKind says what a step does. Its text names the kind in messages.
type StepKind string

// The kinds of step. A job file has the first four.
const (
	PromptStep StepKind = "prompt"
	RunStep    StepKind = "run"
	CheckStep  StepKind = "check"
	CommitStep StepKind = "commit"
	// CodeStep is a function of a Go program's, and RequestStep sends a row that is a whole request.
	CodeStep    StepKind = "code"
	RequestStep StepKind = "request"
)

// Kind is the one place that tells a step's kind from its fields.
func (s *Step) Kind() StepKind {
	switch {
	case s.PromptTemplate != "":
		return PromptStep
	case s.Run != "":
		return RunStep
	case s.Check != "":
		return CheckStep
	case s.Commit != "":
		return CommitStep
	}
	return CodeStep
}
