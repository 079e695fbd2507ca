package model

import "fmt"

// Fault classes an error by what can be done about it.
type Fault string

// Faults that waiting can cure.
const (
	// Throttled is a rate limit.
	Throttled Fault = "throttled"
	// Transient is a server error, a dropped connection or a broken body.
	Transient Fault = "transient"
	// Unreachable means that no connection was made.
	Unreachable Fault = "unreachable"
)

// Faults of this request alone.
const (
	// TooLarge is a request over the context window or another size limit.
	TooLarge Fault = "too_large"
	// Blocked is a request stopped by a content filter.
	Blocked Fault = "blocked"
	// Rejected is any other refusal of this request's content.
	Rejected Fault = "rejected"
)

// Faults that every request would meet.
const (
	// Unauthorized is a missing, wrong or insufficient key.
	Unauthorized Fault = "unauthorized"
	// NoQuota is an empty account or a spending limit.
	NoQuota Fault = "no_quota"
	// Misconfigured is an unknown model, parameter, schema or address.
	Misconfigured Fault = "misconfigured"
)

// Error is a call that gave no answer. None of its fields holds a key.
type Error struct {
	Fault Fault
	// Status is the HTTP status, or 0 when no reply came.
	Status  int
	Message string
	// MaybeBilled is set when the provider may have done the work, as after a
	// timeout or a connection dropped once the request was sent.
	MaybeBilled bool
	// Usage is set when the provider reported usage in spite of the fault.
	Usage  *Usage
	Limits RateLimits
	// Raw is the body of the reply, if one came.
	Raw []byte
	// Err is the underlying error, if there is one.
	Err error
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	return fmt.Sprintf("HTTP %d: %s", e.Status, e.Message)
}

func (e *Error) Unwrap() error { return e.Err }
