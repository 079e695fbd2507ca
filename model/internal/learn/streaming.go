package learn

import (
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

// streaming remembers how a server took streamed calls.
type streaming struct {
	worked, refused atomic.Bool
	// uncounted is set when a stream reported no usage. Plain calls are then
	// better for the books, until one of them is cut and streams are needed.
	uncounted, needed atomic.Bool
}

// aboutStreaming leaves out "upstream". Bedrock has a permission of its own for streams.
var aboutStreaming = regexp.MustCompile(`(?i)\bstream|ResponseStream|ConverseStream`)

func (s *streaming) works() bool {
	return !s.refused.Load() && (!s.uncounted.Load() || s.needed.Load())
}

func (s *streaming) answered(request *model.Request, response *model.Response) {
	if request.Stream {
		s.worked.Store(true)
		if response.Usage == nil && response.Stop == model.Done {
			s.uncounted.Store(true)
		}
	}
}

func (s *streaming) learn(asked, sent *model.Request, fault *model.Error, apart bool) bool {
	if !sent.Stream {
		if asked.Stream && fault.MaybeBilled {
			s.needed.Store(true)
		}
		return false
	}
	refusal := fault.Status == http.StatusNotImplemented ||
		fault.Fault == model.Misconfigured || fault.Fault == model.Rejected || fault.Fault == model.Unauthorized
	if !refusal || fault.Status == 0 || fault.MaybeBilled || s.worked.Load() {
		return false
	}
	if apart && LacksPath(fault) || aboutStreaming.MatchString(fault.Message) || gjson.GetBytes(fault.Raw, "error.param").Str == "stream" {
		s.refused.Store(true)
		return true
	}
	return false
}

// LacksPath reports whether a fault may mean that a server has no such operation.
func LacksPath(fault *model.Error) bool {
	switch fault.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return true
	}
	return false
}
