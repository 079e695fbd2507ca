package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// The price of a token, in billionths of a dollar.
const inputPrice, outputPrice = 1000, 4000

// tick is when the provider answers. Replies that come together share a commit, which makes a seed cheap.
const tick = 20 * time.Millisecond

// probeRow is where the books have calls that are of no row.
const probeRow = 0

// bill is what the provider charges.
type bill struct{ calls, input, output int64 }

func (b *bill) add(other bill) {
	b.calls, b.input, b.output = b.calls+other.calls, b.input+other.input, b.output+other.output
}

func (b bill) cost() int64 { return b.input*inputPrice + b.output*outputPrice }

func (b bill) fits(budget job.Budget) bool {
	return (budget.ModelCalls == nil || b.calls <= *budget.ModelCalls) && (budget.Tokens == nil || b.input+b.output <= *budget.Tokens) &&
		(budget.CostUSD == nil || b.cost() <= int64(*budget.CostUSD))
}

// call is a line of the provider's books.
type call struct {
	serial int
	row    int64
	step   string
	// request is the whole conversation, and earlier what its prompt quotes of another step's answer.
	request, earlier string
	from             *process
	sent, ended      time.Time
	bill             bill
	fate             fate
	// answer is the text that the step's field was given, if the reply was a valid answer.
	answer   string
	approved bool
	// delivered says that the caller was still there at the end.
	delivered bool
	// parts is set for a pack, and has a call of each row, with no bill. Each of those is packed.
	parts  []*call
	packed bool
}

// provider is a fake that keeps its own books, and knows nothing of the ledger.
type provider struct {
	*world

	books    sync.Mutex
	calls    []*call
	byRow    map[int64][]*call
	inFlight int
	// exposed is all that has been billed, and the worst case of each call in flight.
	exposed bill
	// budgets are the batch's and the project's, as the user last set them.
	budgets [2]job.Budget
	// spell is met by every call until spellEnds.
	spell                  fate
	spellBegins, spellEnds time.Time
}

func newProvider(w *world) *provider {
	return &provider{world: w, byRow: map[int64][]*call{}, budgets: [...]job.Budget{w.job.settings.GlobalBudget, w.job.project}}
}

// endpoint is the provider as one process sees one of its models.
type endpoint struct {
	*provider
	from *process
	name string
}

func (e endpoint) Traits() model.Traits { return model.Traits{Name: "fake/" + e.name} }

func (e endpoint) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	if e.from.life.Err() != nil || ctx.Err() != nil {
		return nil, &model.Error{Fault: model.Unreachable, Message: "never sent"}
	}
	c, d := e.receive(request, e.from)
	worst := c.bill
	wait := time.Until(time.Now().Add(tick * time.Duration(1+d.IntN(2))).Truncate(tick).Add(time.Duration(e.from.actor)))
	if c.fate == hang {
		wait = time.Hour
	}
	select {
	case <-time.After(wait):
		c.delivered = true
	case <-ctx.Done():
	case <-e.from.life.Done():
	}
	response, fault := e.reply(c, request, d)

	e.books.Lock()
	defer e.books.Unlock()
	c.ended = time.Now()
	for _, part := range c.parts {
		part.ended, part.delivered = c.ended, c.delivered
	}
	e.inFlight--
	e.exposed.add(bill{c.bill.calls - worst.calls, c.bill.input - worst.input, c.bill.output - worst.output})
	switch raw := []byte(strconv.Itoa(c.serial)); {
	case !c.delivered:
		return nil, &model.Error{Fault: model.Transient, Message: "the caller hung up", MaybeBilled: true}
	case fault != nil:
		fault.Raw = raw
		return nil, fault
	default:
		response.Raw = raw
		return response, nil
	}
}

// receive books a call at its worst case, and judges what can be judged as it arrives.
func (p *provider) receive(request *model.Request, from *process) (*call, dice) {
	c := &call{from: from, sent: time.Now(), bill: bill{calls: 1, output: int64(request.MaxOutputTokens)}}
	var whole strings.Builder
	for _, m := range request.Messages {
		fmt.Fprintln(&whole, m.Text, m.ToolCalls, m.ToolResults)
	}
	c.request = whole.String()
	if c.bill.input = int64(len(c.request)+len(request.System)+len(request.Schema)) / 4; p.job.dear {
		c.bill.input = 4*c.bill.input + 128
	}
	if !p.readPack(c, request) {
		p.readPrompt(c, request)
	}

	p.books.Lock()
	defer p.books.Unlock()
	c.serial = len(p.calls)
	p.calls = append(p.calls, c)
	for _, part := range c.rows() {
		part.serial, p.byRow[part.row] = c.serial, append(p.byRow[part.row], part)
	}
	p.exposed.add(c.bill)
	for _, budget := range p.budgets {
		if !p.exposed.fits(budget) {
			p.broke(budgetHolds, "call %d could take the total to %+v, over the budget of %s", c.serial, p.exposed, budget)
		}
	}
	if p.inFlight++; p.inFlight > p.job.settings.CallLimit() && !p.justAborted() {
		p.broke(paidOnce, "%d calls are in flight, and a crash may lose only %d", p.inFlight, p.job.settings.CallLimit())
	}
	d := newDice(p.seed, uint64(c.row)<<20|uint64(len(p.byRow[c.row])))
	if c.fate = p.decide(c, d); c.row == probeRow {
		p.counts.add("call: a probe", 1)
	}
	for _, part := range c.parts {
		part.fate = c.fate
	}
	if p.job.padding > 0 && p.inFlight*p.job.padding > maxRowBytes && !p.justAborted() {
		p.t.Errorf("%d rows of %d bytes are in flight", p.inFlight, p.job.padding)
	}
	p.counts.add("call: "+string(c.fate), 1)
	return c, d
}

func (p *provider) decide(c *call, d dice) fate {
	switch {
	case c.sent.Before(p.spellEnds) && !c.sent.Before(p.spellBegins) && (p.spell != shed || d.chance(80)):
		return p.spell
	case p.job.connections > 0 && p.inFlight > p.job.connections:
		return noFiles
	case c.row == probeRow && d.chance(p.job.mischief/4):
		return pick(d, dropped, hiccup, unreported)
	case c.row == probeRow:
		return answered
	case slices.ContainsFunc(c.rows(), func(part *call) bool { return part.row == p.job.broken }):
		return p.job.brokenBy
	case p.job.lastRowFaults && c.row == int64(len(p.job.texts)) && len(p.byRow[c.row]) == 1:
		// The outage begins once the other rows have been answered.
		p.spell, p.spellEnds, p.spellBegins = failing, c.sent.Add(40*time.Second), c.sent.Add(5*tick)
		p.note("spell just after the last row's 500")
		return hiccup
	case d.chance(p.job.mischief):
		return pick(d, garbled, garbled, misfit, misfit, truncated, refused, filtered, tooLarge, overLimit, rejected, hang, unreported, unreported, dropped, dropped, hiccup, hiccup)
	case p.job.settings.MaxOutputTokens == nil && c.bill.output < p.replyLength(c):
		return cutOff
	}
	return answered
}

// readPrompt finds the call's row, and checks that its text came as data.
func (p *provider) readPrompt(c *call, request *model.Request) {
	var values, text string
	c.step, values, _ = strings.Cut(request.Messages[0].Text, " ")
	if strings.HasPrefix(values, `"hello" "hello" `) {
		return
	}
	decoder := json.NewDecoder(strings.NewReader(values))
	for _, into := range []any{&c.row, &text, &c.earlier} {
		if err := decoder.Decode(into); err != nil {
			p.broke(textIsData, "the prompt %q does not hold its values as JSON: %v", values, err)
			return
		}
	}
	if decoder.More() || text != p.job.texts[c.row-1] || strings.Contains(c.request, secret) || !strings.Contains(request.System, "untrusted") {
		p.broke(textIsData, "row %d has the text %q, and was asked %q after %q", c.row, p.job.texts[c.row-1], c.request, request.System)
	}
}
