// Package problem gives errors the stable codes that exit statuses, JSON
// output and HTTP statuses are derived from.
package problem

import (
	"errors"
)

// Code is the machine-readable kind of an error.
type Code string

// The codes that users can see.
const (
	Usage             Code = "usage"
	InvalidJob        Code = "invalid_job"
	InvalidData       Code = "invalid_data"
	InvalidConfig     Code = "invalid_config"
	NotFound          Code = "not_found"
	StaleRevision     Code = "stale_revision"
	IllegalTransition Code = "illegal_transition"
	// Store and Output are failures to read or write, such as a full disk.
	Store  Code = "store"
	Output Code = "output"
)

type coded struct {
	code Code
	error
}

func (c *coded) Unwrap() error { return c.error }

// New formats an error as Errorf does and gives it a code.
func New(code Code, format string, args ...any) error {
	return &coded{code, Errorf(format, args...)}
}

// Default gives err the code unless it is nil or has one already.
func Default(code Code, err error) error {
	if err == nil || CodeOf(err) != "" {
		return err
	}
	return &coded{code, err}
}

// CodeOf returns the outermost code of err, or "" if it has none.
func CodeOf(err error) Code {
	if c, ok := errors.AsType[*coded](err); ok {
		return c.code
	}
	return ""
}
