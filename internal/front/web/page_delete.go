package web

import (
	"net/http"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// deletion is what someone is asked to confirm.
type deletion struct {
	Name, Back string
	// Batch is nil for a dataset version, which cannot go while it has Users.
	Batch *job.Batch
	Users []*job.Batch
	Rows  int64
}

func (d deletion) view() *view {
	return &view{template: "delete", Title: "Delete " + d.Name, Section: map[bool]string{true: "data", false: "batches"}[d.Batch == nil], Data: d}
}

func (s *Server) confirmBatchPage(r *http.Request) (*view, error) {
	head, err := s.head(r, "")
	if err != nil {
		return nil, err
	}
	return deletion{Name: head.Title, Back: head.Path(), Batch: head.Batch, Rows: head.Counts.Total}.view(), nil
}

func (s *Server) deleteBatchPage(r *http.Request) (*view, error) {
	id := r.PathValue("id")
	deleted, err := s.svc.Upkeep.DeleteBatch(r.Context(), id, !r.PostForm.Has("with_data"))
	if err == nil {
		err = s.forgetDraftsOf(r.Context(), id)
	}
	switch {
	case err != nil && problem.CodeOf(err) != problem.NotFound:
		return s.refuse(r, r.URL.Path, err)
	case err == nil && deleted.DatasetVersionID != "":
		return s.leave(r, "/batches", note{Notice: say("The batch and its data were deleted.")})
	}
	return s.leave(r, "/batches", note{Notice: say("The batch was deleted.")})
}

func (s *Server) confirmDatasetPage(r *http.Request) (*view, error) {
	d, err := s.svc.Datasets.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	users, err := s.batchesOver(r, d.VersionID)
	return deletion{Name: d.Name, Back: "/datasets/" + d.VersionID, Users: users, Rows: d.Rows}.view(), err
}

func (s *Server) deleteDatasetPage(r *http.Request) (*view, error) {
	if _, err := s.svc.Upkeep.DeleteDataset(r.Context(), r.PathValue("id")); err != nil && problem.CodeOf(err) != problem.NotFound {
		return s.refuse(r, r.URL.Path, err)
	}
	return s.leave(r, "/datasets", note{Notice: say("The data was deleted.")})
}
