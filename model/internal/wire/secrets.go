package wire

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/tranche/tranche/model"
)

const (
	redacted = "[redacted]"
	// Local servers take keys such as "test". Those are removed from faults, but
	// removing them from answers would damage ordinary words.
	minKeyLength, minSecretLength = 4, 12
)

// secrets are the credentials that a request carried.
type secrets [5]string

func secretsOf(header http.Header) (found secrets) {
	for i, name := range [...]string{"Authorization", "Api-Key", "X-Api-Key", "X-Goog-Api-Key", "X-Amz-Security-Token"} {
		found[i] = strings.TrimPrefix(first(header, name), "Bearer ")
	}
	return found
}

// first is Header.Get for a name that is already canonical.
func first(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// spellings returns a key as it is, as some JSON writers escape it, and as in a URL.
func spellings(key string) [3]string {
	return [...]string{key, strings.ReplaceAll(key, "/", `\/`), url.QueryEscape(key)}
}

func (s *secrets) scrub(message string) string {
	for _, key := range s {
		if len(key) < minKeyLength {
			continue
		}
		for _, spelling := range spellings(key) {
			message = strings.ReplaceAll(message, spelling, redacted)
		}
	}
	return message
}

func (s *secrets) scrubLong(body []byte) []byte {
	for _, key := range s {
		if len(key) < minSecretLength {
			continue
		}
		for i, spelling := range spellings(key) {
			if (i == 0 || spelling != key) && bytes.Contains(body, []byte(spelling)) {
				body = bytes.ReplaceAll(body, []byte(spelling), []byte(redacted))
			}
		}
	}
	return body
}

func (s *secrets) clean(fault *model.Error) *model.Error {
	fault.Message = s.scrub(fault.Message)
	if len(fault.Raw) > 0 {
		fault.Raw = []byte(s.scrub(string(fault.Raw)))
	}
	if fault.Err != nil {
		if said := fault.Err.Error(); s.scrub(said) != said {
			// Of the causes, only the system's error is sure to hold no key.
			cleaned := &reworded{message: s.scrub(said)}
			if errno, ok := errors.AsType[syscall.Errno](fault.Err); ok {
				cleaned.cause = errno
			}
			fault.Err = cleaned
		}
	}
	return fault
}

// reworded is an error whose message is not that of its cause.
type reworded struct {
	message string
	cause   error
}

func (e *reworded) Error() string { return e.message }
func (e *reworded) Unwrap() error { return e.cause }
