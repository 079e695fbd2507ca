package web

import (
	"cmp"
	"mime"
	"path"
	"strings"

	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func (r *reader) itemQuery(after int64, limit int) results.Query {
	return results.Query{
		State: job.ItemState(r.Get("state")), ErrorCode: r.Get("error_code"), Search: r.Get("search"), Where: allOf(r.Values["where"]), Order: r.Get("order"),
		Scored:     results.Scored{Field: r.Get("field"), Gold: r.Get("gold"), Want: r.Get("right"), Got: r.Get("said"), OnlyWrong: r.flag("wrong")},
		Unreviewed: r.flag("unreviewed"), After: after, Limit: limit,
	}
}

func (s *Server) listItems(c *call) (any, error) {
	limit, cursor := c.paging()
	q := c.in.itemQuery(cursor, limit)
	if c.in.err != nil {
		return nil, c.in.err
	}
	page, next, err := s.svc.Results.Page(c.Context(), c.PathValue("id"), q)
	c.linkNext(next)
	return page, err
}

func (s *Server) getItem(c *call) (any, error) {
	return s.svc.Results.Item(c.Context(), c.PathValue("id"), results.ItemRef{Key: c.PathValue("item_key")})
}

// download has a browser save the reply, and never run it as a page of this site.
func (c *call) download(name, contentType string) {
	header := c.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Add("Content-Security-Policy", "sandbox allow-downloads")
}

func (s *Server) getArtifact(c *call) (any, error) {
	id, name := c.PathValue("id"), c.PathValue("name")
	item, err := s.svc.Results.Item(c.Context(), id, results.ItemRef{Key: c.PathValue("item_key")})
	if err != nil {
		return nil, err
	}
	c.download(path.Base(name), "application/octet-stream")
	return nil, s.svc.Results.Artifact(c.Context(), id, item.Row, name, c.w)
}

// exportFormat is one kind of download.
type exportFormat struct{ Name, Label, Use, extension, contentType string }

var exportFormats = []exportFormat{
	{"csv", "CSV", "for any spreadsheet", "csv", "text/csv; charset=utf-8"},
	{"xlsx", "Excel workbook", "with typed cells", "xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
	{"jsonl", "JSON Lines", "for programs", "jsonl", "application/jsonl"},
	{"parquet", "Parquet", "for data frames and warehouses", "parquet", "application/vnd.apache.parquet"},
	{"parquet-ready", "Parquet-ready", "JSON Lines and their schema, zipped", "zip", "application/zip"},
}

func exportTypes() (types media) {
	for _, format := range exportFormats {
		types = append(types, format.contentType)
	}
	return types
}

// offerAs names the download, in the format that is asked for.
func (c *call) offerAs(stem, otherwise string) (exportFormat, error) {
	name := cmp.Or(c.in.word("format"), otherwise)
	var names []string
	for _, format := range exportFormats {
		if names = append(names, format.Name); format.Name == name {
			c.download(stem+"."+format.extension, format.contentType)
			return format, c.in.err
		}
	}
	return exportFormat{}, problem.New(problem.Usage, "unknown export format %q; %s", name, text.Suggest(name, names))
}

func (s *Server) exportBatch(c *call) (any, error) {
	id, options := c.PathValue("id"), exports.Options{Explode: c.in.word("explode"), Rows: c.in.itemQuery(0, 0)}
	if columns := c.in.word("columns"); columns != "" {
		options.Columns = strings.Split(columns, ",")
	}
	format, err := c.offerAs(id, "jsonl")
	if options.Format = format.Name; err != nil {
		return nil, err
	}
	if format.extension == "zip" {
		return nil, s.svc.Exports.ExportArchive(c.Context(), id, options, c.w)
	}
	return nil, s.svc.Exports.ExportTo(c.Context(), id, options, c.w)
}
