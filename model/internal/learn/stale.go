package learn

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"

	"github.com/tranche/tranche/model"
)

// staleTurns remembers signed turns that Claude no longer takes. It binds its
// thinking to all that came before, so a conversation that is resumed with
// other tools or instructions can go on only without that thinking.
type staleTurns struct{ digests sync.Map }

// learn notes the signed turns of a request that met this fault, and reports whether there were any.
func (s *staleTurns) learn(request *model.Request, fault *model.Error) (learned bool) {
	if !strings.Contains(fault.Message, "bound to a different conversation") {
		return false
	}
	for i := range request.Messages {
		if native := request.Messages[i].Native; native != nil {
			s.digests.Store(sha256.Sum256(native.Data), true)
			learned = true
		}
	}
	return learned
}

// without returns the request with its stale turns reduced to their text and calls.
func (s *staleTurns) without(request *model.Request) *model.Request {
	plain := request
	for i := range request.Messages {
		native := request.Messages[i].Native
		if native == nil {
			continue
		}
		if _, stale := s.digests.Load(sha256.Sum256(native.Data)); !stale {
			continue
		}
		if plain == request {
			plain = new(*request)
			plain.Messages = slices.Clone(request.Messages)
		}
		plain.Messages[i].Native = nil
	}
	return plain
}
