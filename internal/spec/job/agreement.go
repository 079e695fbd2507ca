package job

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/provider/price"
)

// LocalModel is the model of the answers that the built-in classifier gave.
const LocalModel = "local"

// Cascade lets a cheap guesser answer the easy rows, under an audit.
type Cascade struct {
	// Agree is the share of answers that must equal the model's own, and Risk the chance that fewer do.
	Agree *Share `json:"agree,omitempty"`
	Risk  *Share `json:"risk,omitempty"`
	// Embed names a model whose embeddings the classifier reads, and First one that guesses in its place.
	Embed string `json:"embed,omitempty"`
	First string `json:"first,omitempty"`
}

// AcceptedRisk is Risk, or its default.
func (c Cascade) AcceptedRisk() Share { return valueOr(c.Risk, 0.05) }

// Helper names the model, if any, that works beside the job's own.
func (c Cascade) Helper() string { return cmp.Or(c.First, c.Embed) }

func (c Cascade) validateCascade() error {
	if c.Agree == nil {
		const alone = "works only together with agree; add `--agree 95%%`"
		return cmp.Or(refuse(c.Risk != nil, "risk", alone), refuse(c.Embed != "", "embed", alone), refuse(c.First != "", "first", alone))
	}
	risk := c.AcceptedRisk()
	return cmp.Or(
		refuse(*c.Agree == 1, "agree", "only asking about every row makes sure of 100%%; leave it out, or give a share such as 99%%"),
		refuse(*c.Agree < 0.5 || *c.Agree > 1, "agree", "must be at least 50%% and under 100%%, not %s", *c.Agree),
		refuse(risk < 1e-6 || risk > 0.25, "risk", "must be from 0.0001%% to 25%%, not %s", risk),
		refuse(c.Embed != "" && c.First != "", "embed", "serves the built-in classifier, whose place first takes; keep one of them"),
	)
}

// Share is a fraction, which users may write as 95%, 0.95 or 95.
type Share float64

// ParseShare reads one.
func ParseShare(typed string) (Share, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(typed), "%")
	number, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(digits), ",", ".", 1), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, errors.New("write a share, such as 95% or 0.95")
	}
	if percent || number > 1 {
		number /= 100
	}
	// However it is spelt, a share gives one batch.
	return Share(math.Round(number*1e12) / 1e12), nil
}

// UnmarshalText is ParseShare.
func (s *Share) UnmarshalText(typed []byte) (err error) {
	*s, err = ParseShare(string(typed))
	return err
}

// UnmarshalJSON takes a number too.
func (s *Share) UnmarshalJSON(data []byte) error { return s.UnmarshalText(bytes.Trim(data, `"`)) }

func (s Share) String() string {
	return strconv.FormatFloat(math.Round(float64(s)*1e10)/1e8, 'f', -1, 64) + "%"
}

// Phase is how far a batch with agree has come.
type Phase string

// The phases. A batch ends in one of the last two.
const (
	Embedding   Phase = "embedding"
	AskingFirst Phase = "asking_first"
	Learning    Phase = "learning"
	Auditing    Phase = "auditing"
	Finishing   Phase = "finishing"
	Certified   Phase = "certified"
	Plain       Phase = "plain"
)

// Doing words a phase for someone who waits.
func (p Phase) Doing() string {
	return cmp.Or(map[Phase]string{AskingFirst: "asking the first model", Finishing: "asking about the hard rows", Plain: "asking about every row"}[p], string(p))
}

// Agreement is where a batch's promise stands.
type Agreement struct {
	Target Share `json:"target"`
	Risk   Share `json:"risk"`
	Phase  Phase `json:"phase"`
	// Certified says that the promise holds, by an audit or because the model gave every answer.
	Certified bool `json:"certified"`
	// Audited counts the audit's rows, and RiskSpent is 0 until they are drawn.
	Audited   int64 `json:"audited"`
	RiskSpent Share `json:"risk_spent"`
	// Model is the one to agree with. CheapModel gave the answers of CheapRows.
	Model      string `json:"model"`
	CheapModel string `json:"cheap_model"`
	CheapRows  int64  `json:"cheap_rows"`
	// SavedUSD is what the model would have taken for those, less what embeddings or a first model took. It is nil until that is known.
	SavedUSD *price.USD `json:"saved_usd"`
	// Reason says why the phase is plain.
	Reason string `json:"reason"`
	// Round counts the rounds so far. The last has RoundRows, of which RoundDone have ended.
	Round     int64 `json:"round"`
	RoundRows int64 `json:"round_rows"`
	RoundDone int64 `json:"round_done"`
	// Curve has a point for each estimate that was made.
	Curve []AgreementPoint `json:"curve"`
}

// AgreementPoint is the agreement expected of guessing all other rows, once the model had answered some.
type AgreementPoint struct {
	PaidRows  int64   `json:"paid_rows"`
	Estimated float64 `json:"estimated_agreement"`
}

// AuditFindings are what the audit showed of the kind of rows that were left to guesses.
type AuditFindings struct {
	// Rows counts the audited rows of that kind, and Agreed those that had been guessed right.
	Rows   int64        `json:"rows"`
	Agreed int64        `json:"agreed"`
	Labels []AuditLabel `json:"labels"`
}

// AuditLabel is one label's part in an audit.
type AuditLabel struct {
	Field string `json:"field"`
	Label string `json:"label"`
	// Audited counts the rows to which the model gave the label, and Agreed those that had been guessed to have it.
	Audited int64 `json:"audited"`
	Agreed  int64 `json:"agreed"`
	// CheapRows got it as a guess.
	CheapRows int64 `json:"cheap_rows"`
	// Vanishing says that the guesses seem to miss most of the label's rows.
	Vanishing bool `json:"vanishing"`
}

// identify returns what a model's or a profile's name stood for, in a batch's identity.
func (p *Plan) identify(name string) string {
	if name == "" {
		return ""
	}
	resolved, _ := json.Marshal(p.Models[name]) // Its raw values were parsed as JSON.
	return string(resolved)
}
