package web

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/prompt"
)

const (
	maxInputs, maxOutputs = 3, 4
	// maxTrail is how many pages back the link to the previous one can lead.
	maxTrail     = 20
	maxDiffBytes = 256 << 10
	patchName    = "run_artifacts/changes.patch"
)

// itemTable is items with a column for each of their main fields.
type itemTable struct {
	Batch           batchHead
	Inputs, Outputs []string
	Rows            []itemRow
	// Selectable adds a box to each row that can be retried.
	Selectable bool
}

type itemRow struct {
	*job.Item
	InputCells, OutputCells []record.Value
}

func isUnsuccessful(item *job.Item) bool {
	return item.State == job.ItemFailed || item.State == job.ItemCancelled
}

// Unsuccessful says whether a retry would take the item.
func (r itemRow) Unsuccessful() bool { return isUnsuccessful(r.Item) }

func (s *Server) tableOf(ctx context.Context, head batchHead, items []*job.Item) (itemTable, error) {
	plan, err := s.svc.Batches.Definition(ctx, head.ID)
	if err != nil {
		return itemTable{}, err
	}
	var mentioned []string
	for _, ask := range plan.Asks() {
		mentioned = append(mentioned, prompt.Mentions(ask.PromptTemplate)...)
	}
	inputs, outputs := make([]record.Record, len(items)), make([]record.Record, len(items))
	for i, item := range items {
		inputs[i], outputs[i] = record.Parse(item.Input), record.Parse(item.Output)
		if len(outputs[i]) == 0 && item.Output != nil {
			outputs[i] = record.Record{{Name: "answer", Value: record.Value(item.Output)}}
		}
	}
	table := itemTable{Batch: head, Inputs: mainFields(inputs, mentioned, maxInputs), Outputs: mainFields(outputs, nil, maxOutputs)}
	if table.Outputs == nil {
		table.Outputs = []string{"result"}
	}
	for i, item := range items {
		table.Rows = append(table.Rows, itemRow{item, cellsOf(inputs[i], table.Inputs), cellsOf(outputs[i], table.Outputs)})
	}
	return table, nil
}

// mainFields chooses the first few names that the records have, and the preferred before others.
func mainFields(records []record.Record, preferred []string, most int) []string {
	var first, rest []string
	for _, fields := range records {
		for _, field := range fields {
			into := &rest
			if _, isPreferred := record.FindName(preferred, field.Name); isPreferred {
				into = &first
			}
			if len(*into) < most && !slices.Contains(*into, field.Name) {
				*into = append(*into, field.Name)
			}
		}
	}
	return append(first, rest...)[:min(len(first)+len(rest), most)]
}

type itemList struct {
	batchHead
	Query  results.Query
	Table  itemTable
	States []stateFilter
	Codes  []string
	// Previous and Next are addresses, or "" where there is no such page.
	Previous, Next string
	// SearchedTo is the row at which a long search stopped.
	SearchedTo int64
}

type stateFilter struct {
	State job.ItemState
	Count int64
}

func (s *Server) itemsPage(r *http.Request) (*view, error) {
	head, err := s.head(r, "items")
	in := reader{Values: r.Form}
	list := &itemList{batchHead: head, Query: in.itemQuery(int64(in.count("after", 0)), listLength), Codes: job.FaultCodes()}
	if err = cmp.Or(err, in.err); err != nil {
		return nil, err
	}
	items, next, err := s.svc.Results.Page(r.Context(), head.ID, list.Query)
	if err != nil {
		return nil, err
	}
	if list.Table, err = s.tableOf(r.Context(), head, items); err != nil {
		return nil, err
	}
	list.Table.Selectable = head.CanRetry() && slices.ContainsFunc(items, isUnsuccessful)
	for _, name := range results.ItemStates() {
		state := job.ItemState(name)
		if count := *head.Counts.Of(state); count > 0 || state == list.Query.State {
			list.States = append(list.States, stateFilter{state, count})
		}
	}
	if list.linkPages(strings.Fields(in.Get("trail")), next); len(items) < listLength && list.Query.Search != "" {
		list.SearchedTo = next
	}
	return head.view(list), nil
}

// linkPages keeps the way back in the address, since the ledger is read forwards only.
func (l *itemList) linkPages(trail []string, next int64) {
	to := func(after string, trail []string) string {
		return link(l.Path()+"/items", "state", l.Query.State, "error_code", l.Query.ErrorCode, "search", l.Query.Search, "after", after, "trail", strings.Join(trail, " "))
	}
	if last := len(trail) - 1; last >= 0 {
		l.Previous = to(trail[last], trail[:last])
	} else if l.Query.After > 0 {
		l.Previous = to("", nil)
	}
	if l.Query.After > 0 {
		trail = append(trail[max(len(trail)-maxTrail, 0):], strconv.FormatInt(l.Query.After, 10))
	}
	if next > 0 {
		l.Next = to(strconv.FormatInt(next, 10), trail)
	}
}

type itemDetail struct {
	Batch batchHead
	*results.ItemRecord
	Unsuccessful bool
	Files        []artifactLink
	Diff         []diffLine
	// DiffIsCut says that the patch is longer than what is shown.
	DiffIsCut bool
}

type artifactLink struct{ Name, Address string }

type diffLine struct{ Kind, Text string }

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
	detail := &itemDetail{Batch: head, ItemRecord: item, Unsuccessful: isUnsuccessful(item.Item)}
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
