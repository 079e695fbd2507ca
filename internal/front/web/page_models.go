package web

import (
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/provider/price"
)

// providerSheet is the models that one key opens.
type providerSheet struct {
	Model
	Models []Model
}

func (s *Server) usableModels() []Model {
	return slices.DeleteFunc(append([]Model{}, s.options.Models...), func(m Model) bool { return !m.CanRun() })
}

func (s *Server) modelsPage(*http.Request) (*view, error) {
	var providers []providerSheet
	for _, m := range s.options.Models {
		at := slices.IndexFunc(providers, func(p providerSheet) bool { return p.Provider == m.Provider && p.KeyVariable == m.KeyVariable })
		if at < 0 {
			at, providers = len(providers), append(providers, providerSheet{Model: m})
		}
		providers[at].Models = append(providers[at].Models, m)
	}
	rank := func(p providerSheet) int { return map[bool]int{false: 1}[p.CanRun()] }
	slices.SortStableFunc(providers, func(a, b providerSheet) int { return rank(a) - rank(b) })
	return &view{template: "models", Title: "Models", Section: "models", Data: pairs("Providers", providers, "Date", price.CatalogDate())}, nil
}
