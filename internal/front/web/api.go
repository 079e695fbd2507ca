package web

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/text"
)

const (
	apiRoot = "/api/v1"
	// usualLimit and maxLimit bound the length of a list.
	usualLimit = 100
	maxLimit   = 1000
)

// endpoint is one operation. The router and the OpenAPI document are both made from these.
type endpoint struct {
	method, path, id, summary string
	query                     []parameter
	// body and reply are zero values of the types that are read and written.
	body, reply any
	// creates says that a success may be 201.
	creates bool
	// handle returns the reply, or nil if it has written its own.
	handle func(*call) (any, error)
}

type parameter struct{ name, kind, description string }

func namesOf(parameters []parameter) (names []string) {
	for _, p := range parameters {
		names = append(names, p.name)
	}
	return names
}

// media stands for a body or a reply that is not JSON, by its content types.
type media []string

var paging = []parameter{
	{"limit", "integer", "How many to return, from 1 to 1000. The default is 100."},
	{"cursor", "string", "The Next-Cursor header of the page before."},
}

// call is one request to the API.
type call struct {
	*http.Request
	w      *statusWriter
	in     reader
	status int
}

func (s *Server) apiHandler(e endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		most := int64(document.MaxBytes)
		if _, uploads := e.body.(media); uploads {
			most = s.options.MaxUploadBytes
		}
		r.Body = http.MaxBytesReader(w, r.Body, most)
		err := s.write(w, r, func(c *call) error {
			reply, err := e.answer(c)
			if err == nil && reply != nil {
				writeJSON(w, c.status, reply)
			}
			return err
		})
		if err != nil {
			s.fail(w, r, err)
		}
	})
}

// write runs what may send a download, and returns its error if nothing has been sent yet.
func (s *Server) write(w http.ResponseWriter, r *http.Request, send func(*call) error) error {
	c := &call{Request: r, w: &statusWriter{ResponseWriter: w}, in: reader{Values: r.URL.Query()}, status: http.StatusOK}
	err := send(c)
	if err != nil && c.w.status != 0 {
		// Breaking the connection is the only way left to say that a download is not whole.
		s.options.Log.Warn("a reply was cut short", "route", r.Pattern, "code", problem.CodeOf(err))
		panic(http.ErrAbortHandler)
	}
	if err != nil {
		w.Header().Del("Content-Disposition")
		w.Header().Set("Content-Security-Policy", contentPolicy)
	}
	return err
}

func (e endpoint) answer(c *call) (any, error) {
	for name := range c.in.Values {
		switch known := namesOf(e.query); {
		case known == nil:
			return nil, problem.New(problem.Usage, "unknown parameter %q; this operation takes none", name)
		case !slices.Contains(known, name):
			return nil, problem.New(problem.Usage, "unknown parameter %q; %s", name, text.Suggest(name, known))
		}
	}
	return e.handle(c)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Only a caller that has gone makes it fail.
}

// decode reads a body as strictly as a job file is read. An empty one sets nothing.
func (c *call) decode(into any) error {
	data, err := io.ReadAll(c.Body)
	if err != nil {
		return problem.Default(problem.Usage, err)
	}
	doc, err := document.Parse("body", data)
	if err != nil {
		return problem.Default(problem.Usage, err)
	}
	if err := doc.Decode(into, document.Options{}); err != nil {
		return problem.Default(problem.Usage, doc.Locate(err))
	}
	return nil
}

// paging reads the limit and the cursor, which is 0 for the first page.
func (c *call) paging() (limit int, cursor int64) {
	if limit = c.in.count("limit", usualLimit); limit < 1 || limit > maxLimit {
		c.in.refuse("limit", "from 1 to "+text.Number(maxLimit))
	}
	cursor, err := strconv.ParseInt(cmp.Or(c.in.Get("cursor"), "0"), 10, 64)
	if err != nil || cursor < 0 {
		c.in.refuse("cursor", "the Next-Cursor header of the page before")
	}
	return limit, cursor
}

// linkNext says where a list goes on, unless cursor is 0. The body stays a plain array, as the command line prints it.
func (c *call) linkNext(cursor int64) {
	if cursor == 0 {
		return
	}
	query := c.URL.Query()
	query.Set("cursor", strconv.FormatInt(cursor, 10))
	c.w.Header().Set("Next-Cursor", query.Get("cursor"))
	c.w.Header().Set("Link", "<"+c.URL.EscapedPath()+"?"+query.Encode()+`>; rel="next"`)
}

// olderThan returns a page of a list that is ordered by falling numbers, and the
// cursor of the next. What is added or deleted meanwhile shifts no later page.
func olderThan[T any](all []T, number func(T) int64, cursor int64, limit int) (page []T, next int64) {
	all = slices.DeleteFunc(all, func(each T) bool { return cursor != 0 && number(each) >= cursor })
	if len(all) <= limit {
		return all, 0
	}
	return all[:limit], number(all[limit-1])
}

func (c *call) created(path string) {
	c.status = http.StatusCreated
	c.w.Header().Set("Location", apiRoot+path)
}
