package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/model"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

const (
	maxDiffBytes = 256 << 10
	patchName    = "run_artifacts/changes.patch"
	// quoteContext is how much of a text too long to show is kept on each side of a quote.
	quoteContext = 400
)

type itemDetail struct {
	Batch batchHead
	*results.ItemRecord
	Unsuccessful bool
	// NextFailure is 0 if no later row has failed.
	NextFailure int64
	Fault       phrase
	Inputs      []markedField
	Tries       []try
	Files       []artifactLink
	Diff        []diffLine
	// DiffIsCut says that the patch is longer than what is shown.
	DiffIsCut bool
}

type artifactLink struct{ Name, Address string }

type diffLine struct{ Kind, Text string }

// markedField is a field of a row, in pieces of which every second is a quote in the answer.
type markedField struct {
	Name   string
	Pieces []string
}

// try is an attempt, with what its page says of it.
type try struct {
	*transcript.Attempt
	Heading string
	// Sent is what was asked, with the files that went with it, and Command what a step that is no prompt did.
	Sent    model.Message
	Command string
	// Results are those of the tools, by the id of their call.
	Results map[string]*transcript.Event
}

func (s *Server) itemPage(r *http.Request) (*view, error) {
	head, err := s.head(r, "item")
	if err != nil {
		return nil, err
	}
	row, err := strconv.ParseInt(r.PathValue("row"), 10, 64)
	if err != nil {
		return nil, problem.New(problem.NotFound, "%q is not the number of a row", r.PathValue("row"))
	}
	item, err := s.svc.Results.Item(r.Context(), head.ID, results.ItemRef{Row: row})
	if err != nil {
		return nil, err
	}
	_, p, err := s.svc.Batches.Load(r.Context(), head.ID)
	if err != nil {
		return nil, err
	}
	detail := &itemDetail{Batch: head, ItemRecord: item, Unsuccessful: isUnsuccessful(item.Item), Inputs: markQuotes(p, item.Item), Tries: triesOf(p, item.History)}
	if item.Error != nil {
		detail.Fault = place{form: head.Path()}.word(problem.MessageOf(item.Error))
		later, _, err := s.svc.Results.Page(r.Context(), head.ID, results.Query{State: item.State, After: row, Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(later) > 0 {
			detail.NextFailure = later[0].Row
		}
	}
	for _, name := range item.ArtifactNames {
		address := url.URL{Path: apiRoot + head.Path() + "/items/" + item.Key + "/artifacts/" + name}
		if detail.Files = append(detail.Files, artifactLink{name, address.EscapedPath()}); name == patchName {
			detail.Diff, detail.DiffIsCut = s.diffOf(r.Context(), head.ID, row)
		}
	}
	v := head.view(detail)
	v.Title = head.Title + ": row " + strconv.FormatInt(row, 10)
	return v, nil
}

func markQuotes(p *pipeline.Pipeline, item *job.Item) (fields []markedField) {
	quotes := p.Quotes(item.Output, item.Input)
	slices.SortFunc(quotes, func(a, b pipeline.Quote) int { return a.Span.From - b.Span.From })
	for _, field := range record.Parse(item.Input) {
		content, marked, done := field.Value.Text(), markedField{Name: field.Name}, 0
		for _, q := range quotes {
			if q.Column != field.Name || !q.Found || q.Span.To <= done {
				continue
			}
			from := max(q.Span.From, done)
			lead := content[done:from]
			if len(content) > maxShown && len(lead) > 2*quoteContext {
				lead = strings.ToValidUTF8(lead[:quoteContext]+"\n…\n"+lead[len(lead)-quoteContext:], "")
			}
			marked.Pieces, done = append(marked.Pieces, lead, content[from:q.Span.To]), q.Span.To
		}
		marked.Pieces = append(marked.Pieces, content[done:])
		fields = append(fields, marked)
	}
	return fields
}

// triesOf numbers the attempts of each step by themselves.
func triesOf(p *pipeline.Pipeline, history []*transcript.Attempt) (tries []try) {
	all, seen := map[string]int{}, map[string]int{}
	for _, attempt := range history {
		all[attempt.Step]++
	}
	for _, attempt := range history {
		seen[attempt.Step]++
		t := try{Attempt: attempt, Heading: fmt.Sprint("Attempt ", seen[attempt.Step]), Sent: question(attempt), Results: map[string]*transcript.Event{}}
		if at := slices.IndexFunc(p.All, func(step *pipeline.Step) bool { return step.Name == attempt.Step }); at >= 0 && !p.Single {
			step := p.All[at]
			if t.Heading, t.Command = fmt.Sprintf("Step %d: %s", at+1, step.Name), step.Run+step.Check+step.Commit; at >= len(p.Steps) {
				t.Heading = "After the failure: " + step.Name
			}
			if all[step.Name] > 1 {
				t.Heading += fmt.Sprint(", attempt ", seen[step.Name])
			}
		}
		var calls int64
		for i, event := range attempt.Events {
			if len(event.ToolCalls) > 0 {
				calls = event.Seq
			}
			if event.Tool != nil {
				t.Results[fmt.Sprint(calls, " ", event.Tool.ID)] = &attempt.Events[i]
			}
		}
		tries = append(tries, t)
	}
	return tries
}

// question is what an attempt was asked: its prompt, or the correction that followed a bad answer.
func question(attempt *transcript.Attempt) (asked model.Message) {
	opens := slices.IndexFunc(attempt.Events, func(e transcript.Event) bool { return e.Kind == "prompt" })
	if attempt.Request == nil {
		if opens >= 0 {
			asked.Text = attempt.Events[opens].Text
		}
		return asked
	}
	for _, message := range attempt.Request.Messages {
		if asked.Text != "" && (opens >= 0 || len(message.ToolCalls) > 0) {
			break
		}
		if message.Role == model.User && message.Text != "" {
			asked = message
		}
	}
	return asked
}

// diffOf is empty if the patch cannot be read. Its link then says why.
func (s *Server) diffOf(ctx context.Context, id string, row int64) (lines []diffLine, isCut bool) {
	content, sink := io.Pipe()
	defer content.Close()
	go func() { sink.CloseWithError(s.svc.Results.Artifact(ctx, id, row, patchName, sink)) }()
	patch, err := io.ReadAll(io.LimitReader(content, maxDiffBytes))
	inHunk := false
	for line := range strings.Lines(string(patch)) {
		inHunk = line[0] == '@' || inHunk && !strings.HasPrefix(line, "diff ")
		kind := "header"
		if inHunk {
			kind = map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[line[0]]
		}
		lines = append(lines, diffLine{kind, strings.TrimRight(line, "\r\n")})
	}
	return lines, err != nil || len(patch) == maxDiffBytes
}
