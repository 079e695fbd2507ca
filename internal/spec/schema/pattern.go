package schema

import (
	"regexp"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxMatchTime bounds the backtracking that a reply can cause.
const maxMatchTime = time.Second

var escape = regexp.MustCompile(`\\u[0-9a-fA-F]{4}|\\.`)

// compilePattern prefers Go's engine, which takes linear time, and leaves to a
// backtracking one what only ECMA-262 has, such as lookarounds.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	linear, err := regexp.Compile(escape.ReplaceAllStringFunc(pattern, func(found string) string {
		if len(found) == len(`\u0000`) {
			return `\x{` + found[2:] + `}`
		}
		return found
	}))
	if err == nil {
		return linear, nil
	}
	compiled, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = maxMatchTime
	return backtracking{compiled}, nil
}

type backtracking struct{ *regexp2.Regexp }

// MatchString takes a search that ran out of time for no match.
func (b backtracking) MatchString(s string) bool {
	matches, err := b.Regexp.MatchString(s)
	return matches && err == nil
}
