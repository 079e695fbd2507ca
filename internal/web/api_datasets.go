package web

import (
	"net/http"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/service"
)

func (s *Server) importDataset(c *call) (any, error) {
	d, _, err := s.importUpload(c.Request)
	if err != nil {
		return nil, err
	}
	c.created("/datasets/" + d.VersionID)
	return d, nil
}

func (c *call) created(path string) {
	c.status = http.StatusCreated
	c.w.Header().Set("Location", apiRoot+path)
}

func (s *Server) listDatasets(c *call) (any, error) {
	limit, cursor := c.paging()
	if c.in.err != nil {
		return nil, c.in.err
	}
	all, err := s.svc.Datasets(c.Context())
	page, next := olderThan(all, versionOrder, cursor, limit)
	c.linkNext(next)
	return page, err
}

func versionOrder(v *service.Version) int64 { return v.Number }

func (s *Server) deleteDataset(c *call) (any, error) {
	d, err := s.svc.Dataset(c.Context(), c.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return s.svc.Delete(c.Context(), d.VersionID, false)
}

// preview asks how a prompt looks for one row, counted from 1.
type preview struct {
	PromptTemplate string `json:"prompt_template"`
	SystemPrompt   string `json:"system_prompt,omitempty"`
	Row            int64  `json:"row,omitempty"`
}

func (s *Server) previewPrompt(c *call) (any, error) {
	var p preview
	if err := c.decode(&p); err != nil {
		return nil, err
	}
	return s.svc.Preview(c.Context(), c.PathValue("id"), job.Ask{PromptTemplate: p.PromptTemplate, SystemPrompt: p.SystemPrompt}, p.Row)
}
