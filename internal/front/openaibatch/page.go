package openaibatch

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/tranche/tranche/internal/problem"
)

type page[T any] struct {
	Object  string `json:"object"`
	Data    []T    `json:"data"`
	FirstID string `json:"first_id"`
	LastID  string `json:"last_id"`
	HasMore bool   `json:"has_more"`
}

// window is the part of a list that a request asks for.
type window struct {
	after     string
	limit     int
	ascending bool
}

func windowOf(r *http.Request, usualLimit, maxLimit int) (w window, err error) {
	query := r.URL.Query()
	w = window{after: query.Get("after"), limit: usualLimit, ascending: query.Get("order") == "asc"}
	if limit := query.Get("limit"); limit != "" {
		if w.limit, err = strconv.Atoi(limit); err != nil || w.limit < 1 || w.limit > maxLimit {
			return w, invalid("limit", "limit must be an integer from 1 to %d", maxLimit)
		}
	}
	if !slices.Contains([]string{"", "asc", "desc"}, query.Get("order")) {
		return w, invalid("order", "order must be asc or desc")
	}
	return w, nil
}

// pageOf loads a window of ids, which sort by age. So the id that it starts after
// need not exist, as when a client deletes each file that it lists.
func pageOf[T any](w window, ids []string, load func(id string) (T, error)) (*page[T], error) {
	if slices.Sort(ids); !w.ascending {
		slices.Reverse(ids)
	}
	p := &page[T]{Object: "list", Data: []T{}}
	for _, id := range ids {
		if w.after != "" && (id == w.after || w.ascending == (id < w.after)) {
			continue
		}
		element, err := load(id)
		switch {
		case problem.CodeOf(err) == problem.NotFound:
			continue
		case err != nil:
			return nil, err
		case len(p.Data) == w.limit:
			p.HasMore = true
			return p, nil
		case len(p.Data) == 0:
			p.FirstID = id
		}
		p.Data, p.LastID = append(p.Data, element), id
	}
	return p, nil
}
