package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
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
