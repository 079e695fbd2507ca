package web

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/problem"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guard stands before every handler, so that no route can forget a check.
func (s *Server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !s.answersTo(r.Host):
			s.fail(w, r, problem.New(forbidden, "this server does not answer to the host %q; to let it, start tranche serve with `--allow-host`", hostName(r.Host)))
		case !isOpen(r.URL.Path) && !s.authorized(r):
			header.Set("WWW-Authenticate", `Bearer realm="tranche"`)
			s.fail(w, r, problem.New(unauthorized, "send the server's token in the header Authorization: Bearer TOKEN"))
		case origins.Check(r) != nil:
			s.fail(w, r, problem.New(forbidden, "a page of another site cannot change anything here"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isOpen(path string) bool {
	return path == "/healthz" || path == "/signin" || strings.HasPrefix(path, "/static/") && !strings.Contains(path, "..")
}

// answersTo keeps out a site that points its own name at this machine.
func (s *Server) answersTo(host string) bool {
	name := hostName(host)
	if address, err := netip.ParseAddr(name); name == "localhost" || err == nil && address.IsLoopback() {
		return true
	}
	return name != "" && slices.ContainsFunc(s.options.Hosts, func(listed string) bool { return hostName(listed) == name })
}

func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}
