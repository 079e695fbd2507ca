package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const sessionLength = 30 * 24 * time.Hour

// sign derives a value that only a holder of the token can make.
func (s *Server) sign(message string) string {
	mac := hmac.New(sha256.New, []byte(s.options.Token))
	mac.Write([]byte(message))
	return hex.EncodeToString(mac.Sum(nil))
}

// isToken compares signatures, so that its time tells nothing of the token, not even its length.
func (s *Server) isToken(offered string) bool {
	return offered != "" && hmac.Equal([]byte(s.sign(offered)), []byte(s.sign(s.options.Token)))
}

// cookieName has the port in it, since browsers share cookies between the servers of one machine.
func cookieName(r *http.Request) string {
	return "tranche_session_" + r.Host[len(strings.TrimRight(r.Host, "0123456789")):]
}

// session is a cookie's value. It lasts across restarts with the same token, and does not reveal it.
func (s *Server) session(expires int64) string {
	stamp := strconv.FormatInt(expires, 10)
	return stamp + "." + s.sign("session until "+stamp)
}

func (s *Server) authorized(r *http.Request) bool {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.isToken(strings.TrimSpace(token))
	}
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return false
	}
	stamp, _, _ := strings.Cut(cookie.Value, ".")
	expires, err := strconv.ParseInt(stamp, 10, 64)
	return err == nil && time.Now().Unix() < expires && hmac.Equal([]byte(cookie.Value), []byte(s.session(expires)))
}

func sessionCookie(r *http.Request, value string, lifetime time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: cookieName(r), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true,
		// Lax lets a shared link open signed in. Writes from other sites are refused by the guard.
		SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	}
}

// localPath keeps a sign-in from leading to another site.
func localPath(next string) string {
	target, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(target.Path, "//") || target.Host != "" || strings.Contains(target.Path, `\`) {
		return "/"
	}
	return next
}

func signInView(next string) *view {
	return &view{template: "signin", Title: "Sign in", status: http.StatusUnauthorized, Data: localPath(next)}
}

func (s *Server) signIn(r *http.Request) (*view, error) {
	next := localPath(r.Form.Get("next"))
	v := signInView(next)
	switch {
	case s.isToken(strings.TrimSpace(r.Form.Get("token"))):
		return &view{redirect: next, cookie: sessionCookie(r, s.session(time.Now().Add(sessionLength).Unix()), sessionLength)}, nil
	case r.Method == http.MethodPost:
		return &view{redirect: amend("/signin", "next", next, "token", "refused")}, nil
	case r.Form.Has("token"):
		v.Fault = say("That is not this server's token. A token that the server made lasts only until it stops.")
	default:
		v.status = http.StatusOK
	}
	return v, nil
}

func signOut(r *http.Request) (*view, error) {
	return &view{redirect: "/signin", cookie: sessionCookie(r, "", -time.Second)}, nil
}
