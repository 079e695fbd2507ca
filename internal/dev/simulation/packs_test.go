package simulation

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/model"
)

// Faults of one row in a pack that is answered.
const (
	leftOut fate = "left out of a pack"
	twice   fate = "answered twice in a pack"
)

// rows are the parts of a pack, or else the call itself.
func (c *call) rows() []*call {
	if c.parts != nil {
		return c.parts
	}
	return []*call{c}
}

func (p *provider) replyLength(c *call) (tokens int64) {
	for _, part := range c.rows() {
		tokens += p.job.replyLength(part.row)
	}
	return tokens
}

// readPack reads each row of a pack as the plain call that it stands for. The pack goes by its first row.
func (p *provider) readPack(c *call, request *model.Request) bool {
	prompt := request.Messages[0].Text
	_, task, _ := strings.Cut(prompt, "<task>\n")
	step, _, _ := strings.Cut(task, " ")
	for _, values := range fake.PackOf(prompt) {
		earlier := cmp.Or(values.Get("answer").Raw, values.Get("review").Raw, "null")
		plain := model.Message{Text: fmt.Sprint(step, " ", values.Get("id").Raw, " ", values.Get("text").Raw, " ", earlier)}
		part := &call{from: c.from, sent: c.sent, packed: true, request: fmt.Sprintln(plain.Text, plain.ToolCalls, plain.ToolResults)}
		p.readPrompt(part, &model.Request{System: request.System, Messages: []model.Message{plain}})
		c.parts = append(c.parts, part)
	}
	if c.parts == nil {
		return false
	}
	if c.row, c.step = c.parts[0].row, step; strings.Contains(prompt, secret) {
		p.broke(textIsData, "a pack holds a column that its prompt does not name: %q", prompt)
	}
	return true
}

// answerPack spoils some rows of a pack that is answered.
func (p *provider) answerPack(c *call, d dice) string {
	place := len(c.parts)
	return make(fake.Pack, place).Reply(func(gjson.Result) string {
		place--
		part := c.parts[place]
		if part.fate == answered && d.chance(p.job.mischief) {
			part.fate = pick(d, leftOut, twice, misfit)
			p.counts.add("row of a pack: "+string(part.fate), 1)
		}
		text, encoded := p.answer(part, d)
		switch part.fate {
		case leftOut:
			return ""
		case twice:
			return fmt.Sprintf(`%s},{"row":%d,"answer":%[1]s`, encoded, place+1)
		case answered, unreported:
			part.answer = text
		}
		return encoded
	})
}
