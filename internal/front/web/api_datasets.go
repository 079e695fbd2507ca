package web

import (
	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/spec/job"
)

func (s *Server) importDataset(c *call) (any, error) {
	u, err := s.receive(c.Request, importOptions)
	if err != nil {
		return nil, err
	}
	defer u.discard()
	d, err := s.importUpload(c.Context(), u)
	if err != nil {
		return nil, err
	}
	c.created("/datasets/" + d.VersionID)
	return d, nil
}

func (s *Server) listDatasets(c *call) (any, error) {
	limit, cursor := c.paging()
	if c.in.err != nil {
		return nil, c.in.err
	}
	all, err := s.svc.Datasets.List(c.Context())
	page, next := olderThan(all, versionOrder, cursor, limit)
	c.linkNext(next)
	return page, err
}

func versionOrder(v *datasets.Version) int64 { return v.Number }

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
	return s.svc.Preflight.Preview(c.Context(), c.PathValue("id"), job.Ask{PromptTemplate: p.PromptTemplate, SystemPrompt: p.SystemPrompt}, p.Row)
}
