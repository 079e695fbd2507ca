package web

import "net/http"

func (s *Server) workersPage(r *http.Request) (*view, error) {
	workers, err := s.svc.Upkeep.Workers(r.Context())
	return &view{template: "workers", Title: "Workers", Section: "workers", Data: pairs("Workers", workers, "Embedded", !s.svc.Store.IsCluster())}, err
}
