package gate

import (
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

// ExpectModelOf makes the route refuse replies that name another model than this one does. It must come before any call.
func (r *Route) ExpectModelOf(reply []byte) { r.expected = r.servedIn(reply) }

// servedIn is the model that a reply names, or "" if it only repeats the name that was asked for, which shows nothing.
func (r *Route) servedIn(reply []byte) string {
	served := path.Base(strings.ReplaceAll(gjson.GetBytes(reply, "model").Str, `\`, "/"))
	if served == "." || served == path.Base(r.Target.Traits.Name) {
		return ""
	}
	return served
}

// checkServed lets names differ by a date or a file's extension, as they do from one server to the next.
func (r *Route) checkServed(response *model.Response) error {
	if r.expected == "" {
		return nil
	}
	served := r.servedIn(response.Raw)
	if now, then := strings.ToLower(served), strings.ToLower(r.expected); strings.Contains(now, then) || strings.Contains(then, now) {
		return nil
	}
	return &model.Error{
		Fault: model.Misconfigured, Status: http.StatusOK, Usage: response.Usage, Raw: response.Raw,
		Message: fmt.Sprintf("%s serves %q, and this batch has answers from %q; serve that again, or start over with --fresh", r.Target.Traits.Address, served, r.expected),
	}
}
