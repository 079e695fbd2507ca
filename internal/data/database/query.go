package database

import (
	"errors"
	"regexp"
	"strings"
)

// These match the text, names and comments of a query, inside which nothing counts.
const (
	quoted   = `'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/`
	escaped  = `'(?:[^'\\]|\\.)*'`
	backtick = "`[^`]*`"
)

var (
	postgresOpaque = regexp.MustCompile(`(?s)\b[eE]` + escaped + `|\$\w*\$.*?\$\w*\$|` + quoted)
	mySQLOpaque    = regexp.MustCompile(`(?s)` + escaped + `|#[^\n]*|` + backtick + `|` + quoted)
	sqliteOpaque   = regexp.MustCompile(`(?s)\[[^\]]*\]|` + backtick + `|` + quoted)
	landmark       = regexp.MustCompile(`(?i)[()]|\border\s+by\b`)
)

// examine returns a query without its last semicolon, and whether it gives its rows an order.
func examine(d dialect, query string) (statement string, ordered bool, err error) {
	opaque := sqliteOpaque
	switch d.(type) {
	case postgres:
		opaque = postgresOpaque
	case *mySQL:
		opaque = mySQLOpaque
	}
	code := opaque.ReplaceAllStringFunc(query, func(part string) string { return strings.Repeat(" ", len(part)) })
	code, rest, _ := strings.Cut(code, ";")
	switch {
	case strings.Trim(rest, "; \t\r\n") != "":
		return "", false, errors.New("the query holds more than one statement; give one SELECT")
	case strings.TrimSpace(code) == "":
		return "", false, errors.New("the query is empty; give a SELECT")
	}
	depth := 0
	for _, found := range landmark.FindAllString(code, -1) {
		switch found {
		case "(":
			depth++
		case ")":
			depth--
		default:
			ordered = ordered || depth == 0
		}
	}
	return query[:len(code)], ordered, nil
}
