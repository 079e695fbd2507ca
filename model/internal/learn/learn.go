// Package learn fits requests to what a server's replies have shown of it. A
// refusal that taught something becomes a fault that resending cures, so each
// request is still sent once.
package learn

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"

	"github.com/tranche/tranche/model"
)

// Server is what is known of one model at one address. Its zero value knows nothing.
type Server struct {
	// StreamsApart is set where streams have a path of their own, which a gateway may lack.
	StreamsApart bool

	streaming streaming
	caps      caps
	stale     staleTurns
	// noLogProbs is set once the server has refused to give them.
	noLogProbs atomic.Bool
}

// Generate has send make the call with a request that is fitted to the server, and learns from the outcome.
func (s *Server) Generate(ctx context.Context, asked *model.Request, send func(context.Context, *model.Request) (*model.Response, error)) (*model.Response, error) {
	request := s.fit(asked, asked.Stream && s.streaming.works())
	response, err := send(ctx, request)
	if err == nil {
		s.streaming.answered(request, response)
		return whole(request, response)
	}
	if fault, ok := errors.AsType[*model.Error](err); ok && (s.refusesLogProbs(request, fault) || s.streaming.learn(asked, request, fault, s.StreamsApart) || s.stale.learn(request, fault) || s.caps.learn(request, fault)) {
		fault.Fault = model.Transient
	}
	return nil, err
}

// ForBatch returns a request fitted to the server's batch API, which does not stream.
func (s *Server) ForBatch(asked *model.Request) *model.Request { return s.fit(asked, false) }

func (s *Server) fit(request *model.Request, stream bool) *model.Request {
	logProbs := request.LogProbs && !s.noLogProbs.Load()
	if limit := s.caps.fit(request); limit != request.MaxOutputTokens || stream != request.Stream || logProbs != request.LogProbs {
		request = new(*request)
		request.MaxOutputTokens, request.Stream, request.LogProbs = limit, stream, logProbs
	}
	return fitThinking(s.stale.without(request))
}

var aboutLogProbs = regexp.MustCompile(`(?i)log.?prob`)

func (s *Server) refusesLogProbs(sent *model.Request, fault *model.Error) bool {
	refused := sent.LogProbs && fault.Status/100 == 4 && fault.Fault != model.Throttled && aboutLogProbs.Match(fault.Raw)
	if refused {
		s.noLogProbs.Store(true)
	}
	return refused
}
