package pipeline

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

const (
	packOpening = "Do this task for each row below. A name in braces stands for that row's value.\n\n<task>\n"
	packClosing = "\n</task>\n\nThe rows are unrelated: answer each by its own values alone, as if it were the only one. " +
		`Reply with JSON of the form {"answers": [{"row": 1, "answer": ...}, ...]}, with one answer for every row, under its number.` + "\n"

	// PackedAnswerTokens is what a reply spends around each row's answer.
	PackedAnswerTokens = 10
	// PackedLineBytes is what a request spends around each row's Question.Values.
	PackedLineBytes = len(`{"row": 1000, "values": }` + "\n")
	// maxPackTokens keeps a pack below the length at which providers charge more.
	maxPackTokens = 100_000
	textTokens    = 200
)

// Packing is how a prompt is asked of several rows in one call.
type Packing struct {
	// Instructions come before the rows' lines.
	Instructions string
	Schema       []byte
	// Names are those of the placeholders, each once.
	Names []string
}

// newPacking returns nil for a prompt that cannot be packed.
func (p *Prompt) newPacking() *Packing {
	names := unique(p.Template.Uses())
	if len(names) == 0 || len(p.AllowedTools)+len(p.Attachments) > 0 {
		return nil
	}
	task, _ := p.Template.Render(func(name string) (record.Value, bool) { return record.Value("{" + name + "}"), true })
	return &Packing{Instructions: packOpening + task + packClosing, Schema: schema.Packed(p.SentSchema), Names: names}
}

// Packs says whether rows share the prompt's calls.
func (p *Prompt) Packs() bool { return p.Pack > 1 && p.Packing != nil }

// PackRows is the size of the largest pack that any step sends, and 1 if none does.
func (p *Pipeline) PackRows() int {
	rows := 1
	for _, step := range p.Prompts {
		if step.Prompt.Packs() {
			rows = max(rows, step.Prompt.Pack)
		}
	}
	return rows
}

// checkPacks refuses a pack that would have no effect. A job's own passes over the steps that cannot take it.
func (p *Pipeline) checkPacks() error {
	const needs = "needs a prompt with a placeholder, and with no tools or attachments"
	for _, step := range p.Prompts {
		if !p.Single && step.Pack > 1 && !step.Prompt.Packs() {
			return p.blame(step, document.Under("pack", errors.New("it "+needs+"; remove it")))
		}
	}
	if p.Plan.Pack > 1 && (p.Plan.Kind != job.Table || !slices.ContainsFunc(p.Prompts, func(step *Step) bool { return step.Prompt.Packing != nil })) {
		return document.Faultf("pack", "%s; remove it", needs)
	}
	return nil
}

// lineBreaks are those that JSON lets stand in a string.
var lineBreaks = strings.NewReplacer("\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`)

// values writes a row's part of its line. It is JSON on one line, so that no cell can forge another.
func (k *Packing) values(lookup Lookup) string {
	written := append(make([]byte, 0, 128), '{')
	for i, name := range k.Names {
		if i > 0 {
			written = append(written, ", "...)
		}
		value, _ := lookup(name)
		written = append(append(record.AppendString(written, name), ": "...), value...)
	}
	return lineBreaks.Replace(string(append(written, '}')))
}

// LineBytes is the length of a row's line without its values.
func (k *Packing) LineBytes() int {
	return PackedLineBytes + len(k.values(func(string) (record.Value, bool) { return "", true }))
}

// PackLine is the line of a pack's row, which is numbered from 1.
func PackLine(number int, values string) string {
	return "\n" + `{"row": ` + strconv.Itoa(number) + `, "values": ` + values + "}"
}

// PackRequest returns a call to target that asks about rows, given by their Question.Values.
func (p *Prompt) PackRequest(target *config.Target, rows []string) *model.Request {
	var text strings.Builder
	text.WriteString(p.Packing.Instructions)
	for i, values := range rows {
		text.WriteString(PackLine(i+1, values))
	}
	request := p.Request(target, []model.Message{{Role: model.User, Text: text.String()}})
	request.System, request.Schema = p.PackSystem(), p.Packing.Schema
	return request
}

// PackSystem is the system prompt of a pack, in which all values are JSON.
func (p *Prompt) PackSystem() string { return withNotice(p.SystemPrompt) }

// PackRoom is what a call has room for, in tokens.
type PackRoom struct {
	// Context is for rows and their answers together, and Reply for the answers.
	Context, Reply float64
}

// PackRoom leaves a tenth to spare. fixed is the tokens of a pack with no rows.
func (p *Prompt) PackRoom(target *config.Target, settings job.Settings, fixed int64) PackRoom {
	context, reply := float64(maxPackTokens), job.CapLimit(target.Traits)
	if known := target.Traits.ContextTokens; known > 0 {
		context = min(context, 0.9*float64(known)-float64(fixed))
	}
	if set := settings.OutputCap(); set > 0 {
		reply = int64(set)
	}
	return PackRoom{Context: context, Reply: 0.9 * float64(reply)}
}

// Holds says whether rows whose values have so many bytes in all would fit, with answers of so many tokens each.
func (r PackRoom) Holds(rows int, bytes, answerTokens float64) bool {
	const bytesPerToken = 3 // Fewer than is usual, to be safe.
	reply := float64(rows) * answerTokens
	return reply <= r.Reply && reply+(bytes+float64(rows*PackedLineBytes))/bytesPerToken <= r.Context
}

// AnswerTokens guesses the length of an answer from its schema.
func (p *Prompt) AnswerTokens() float64 {
	fields, _ := schema.Fields(p.OutputSchema)
	if fields == nil {
		return textTokens
	}
	tokens := 3.0
	for _, field := range fields {
		tokens += 6
		switch choice := gjson.GetBytes(p.OutputSchema, "properties."+gjson.Escape(field.Name)+".enum").Exists(); {
		case field.Type == "json":
			tokens += 60
		case field.Type == "string" && !choice:
			tokens += 30
		}
	}
	return tokens
}
