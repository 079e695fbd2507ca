package gate

import (
	"net/http"
	"regexp"
	"time"

	"github.com/tranche/tranche/model"
)

const (
	// flexPatience is how long a call waits for room in the flex tier, before its refusals count like any others.
	flexPatience   = 6 * time.Hour
	maxFlexBackoff = 30 * time.Second
)

// aboutCapacity tells a tier that is full from an account's rate limit, which has the same status.
var aboutCapacity = regexp.MustCompile(`(?i)unavailable|capacity|flex|resource.exhausted|resources`)

func (r *Route) usesFlex() bool { return r.Target.Flex && r.batch.Settings.UsesFlex() }

// isCrowded says whether the flex tier turned a call away for lack of room, which is no fault of the row and no outage.
func (r *Route) isCrowded(fault *model.Error) bool {
	return r.usesFlex() && (fault.Status == http.StatusServiceUnavailable || fault.Status == http.StatusTooManyRequests && aboutCapacity.Match(fault.Raw))
}

// awaitFlex waits out one refusal. waited is false once the call has been refused for too long.
func (s *sender) awaitFlex(fault *model.Error) (waited bool, _ error) {
	if s.turnedAway++; s.turnedAway == 1 {
		s.turnedAwaySince = time.Now()
	}
	if time.Since(s.turnedAwaySince) > flexPatience {
		return false, nil
	}
	s.batch.waiting("the provider's flex tier is full")
	return true, s.backOff(max(backoff(s.turnedAway, maxFlexBackoff), fault.Limits.RetryAfter))
}
