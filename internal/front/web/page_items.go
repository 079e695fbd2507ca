package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	// maxTrail is how many pages back the link to the previous one can lead.
	maxTrail = 20
	// maxCountTime is how long a page waits for a count that takes a reading of every row, unless it is asked to.
	maxCountTime = 2 * time.Second
)

type itemList struct {
	batchHead
	Query   results.Query
	Table   itemTable
	States  []stateFilter
	Codes   []string
	Labels  *results.LabelCounts
	Filters []labelFilter
	// Condition is the part of the query that no filter shows, and Kept the part that no field does.
	Condition string
	Kept      url.Values
	// First is the address of the first page, and Filter its query.
	First, Filter string
	// Matches is -1 if they have not been counted.
	Matches int64
	// Previous and Next are addresses, or "" where there is no such page.
	Previous, Next string
	// SearchedTo is the row at which a long search stopped.
	SearchedTo int64
	// Lists are the fields by which a download can have a line for each element.
	Lists []string
}

type stateFilter struct {
	State job.ItemState
	Count int64
}

// labelFilter chooses by one field. Each choice is a condition.
type labelFilter struct {
	Name, Chosen string
	Choices      []results.LabelCount
}

// Elsewhere is the address of another of the batch's pages, with the same filter.
func (l *itemList) Elsewhere(page string, parameters ...any) string {
	return amend(l.Path()+"/"+page+"?"+l.Filter, parameters...)
}

func (s *Server) itemsPage(r *http.Request) (*view, error) {
	head, err := s.head(r, "items")
	if err != nil {
		return nil, err
	}
	in := reader{Values: r.Form}
	list := &itemList{batchHead: head, Query: in.itemQuery(int64(in.count("after", 0)), listLength), Codes: job.FaultCodes(), Kept: url.Values{}}
	list.First = amend(head.Here, "after", "", "trail", "")
	_, list.Filter, _ = strings.Cut(list.First, "?")
	if err := s.offerFilters(r, list); err != nil {
		return nil, err
	}
	items, next, err := s.svc.Results.Page(r.Context(), head.ID, list.Query)
	if err = cmp.Or(in.err, err); err != nil {
		return head.view(list).blame(err)
	}
	if list.Table, err = s.tableOf(r, head, items, list.Query.Scored.Gold); err != nil {
		return nil, err
	}
	list.Table.Selectable = head.CanRetry() && slices.ContainsFunc(items, isUnsuccessful)
	list.Table.Editable, list.Table.Editing = !head.Kind.Rules().NeedsProgram, int64(in.count("edit", 0))
	for _, field := range list.Table.Outputs {
		if slices.ContainsFunc(items, func(item *job.Item) bool { return gjson.GetBytes(item.Output, gjson.Escape(field.Name)).IsArray() }) {
			list.Lists = append(list.Lists, field.Name)
		}
	}
	if list.linkPages(strings.Fields(in.Get("trail")), next); len(items) < listLength {
		list.SearchedTo = next
	}
	if list.Matches = int64(len(items)); next > 0 || list.Query.After > 0 {
		list.Matches, err = s.countMatches(r.Context(), head.ID, list.Query, in.Has("count"))
	}
	return head.view(list), err
}

func (s *Server) countMatches(ctx context.Context, id string, q results.Query, patient bool) (int64, error) {
	q.After, q.Limit = 0, 0
	return recall(ctx, s, fmt.Sprintf("count %t %#v", patient, q), withGold(q.Scored.Gold, id), func() (int64, error) {
		bounded, cancel := context.WithTimeout(ctx, map[bool]time.Duration{false: maxCountTime, true: time.Hour}[patient])
		defer cancel()
		count, err := s.svc.Results.Count(bounded, id, q)
		if err != nil && bounded.Err() != nil {
			return -1, ctx.Err()
		}
		return count, err
	})
}

// offerFilters counts each state and label, and finds those that the query has chosen.
func (s *Server) offerFilters(r *http.Request, list *itemList) (err error) {
	for _, name := range results.ItemStates() {
		state := job.ItemState(name)
		if count := *list.Counts.Of(state); count > 0 || state == list.Query.State {
			list.States = append(list.States, stateFilter{state, count})
		}
	}
	for _, name := range []string{"state", "field", "gold", "right", "said", "wrong"} {
		list.Kept[name] = r.Form[name]
	}
	if list.Labels, err = s.svc.Results.CountLabels(r.Context(), list.ID, results.Query{}); err != nil {
		return err
	}
	for _, field := range list.Labels.InOrder {
		list.Filters = append(list.Filters, labelFilter{Name: field.Name, Choices: slices.SortedFunc(slices.Values(field.Ranked), func(a, b results.LabelCount) int { return cmp.Compare(a.Label, b.Label) })})
	}
	if labels := list.Labels; labels.Reviewed > 0 {
		list.Filters = append(list.Filters, labelFilter{Name: "Review", Choices: []results.LabelCount{
			{Label: "corrected", Where: "corrected", Rows: labels.Corrected}, {Label: "corrected or accepted", Where: "reviewed", Rows: labels.Reviewed},
			{Label: "not reviewed", Where: "not reviewed", Rows: labels.Rows - labels.Reviewed},
		}})
	}
	rest := slices.Clone(r.Form["where"])
	for i, filter := range list.Filters {
		for _, choice := range filter.Choices {
			if at := slices.Index(rest, choice.Where); at >= 0 && list.Filters[i].Chosen == "" {
				list.Filters[i].Chosen, rest[at] = choice.Where, ""
			}
		}
	}
	list.Condition = allOf(rest)
	return nil
}

// allOf joins conditions.
func allOf(conditions []string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return strings.TrimSpace(c) == "" })
	if len(conditions) < 2 {
		return strings.Join(conditions, "")
	}
	return "(" + strings.Join(conditions, ") and (") + ")"
}

// linkPages keeps the way back in the address, since the ledger is read forwards only.
func (l *itemList) linkPages(trail []string, next int64) {
	to := func(after string, trail []string) string {
		return amend(l.First, "after", after, "trail", strings.Join(trail, " "))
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
