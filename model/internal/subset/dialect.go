// Package subset reduces a JSON Schema to what a provider accepts, keeping the
// order of its keys. A bound that the provider lacks moves into the description,
// and a schema whose shape would have to change is not reduced at all.
package subset

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Dialect is one provider's subset.
type Dialect struct {
	// keeps reports whether the provider enforces a bound such as "minimum".
	keeps func(keyword string, value gjson.Result) bool
	// closed is set when every object must list its properties and allow no others.
	closed bool
	// allRequired is set when an optional property has to become a null union.
	allRequired bool
	// fits reports whether a schema of this size is accepted.
	fits func(*size) bool
}

// size is what providers count in a schema.
type size struct {
	properties, optional, unions, enumValues, characters, depth int
	longEnum, recursive, rootObject                             bool
}

const numberBounds = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"

func among(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

// plainPattern reports whether a pattern has no lookaround, backreference or word boundary.
func plainPattern(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil && !strings.Contains(strings.ToLower(pattern), `\b`)
}

// OpenAI is the strict mode of OpenAI and Azure.
func OpenAI() Dialect {
	return Dialect{
		closed: true, allRequired: true,
		keeps: func(keyword string, value gjson.Result) bool {
			return among(keyword, numberBounds+" minItems maxItems") ||
				keyword == "pattern" && plainPattern(value.Str) ||
				keyword == "format" && among(value.Str, "date-time time date duration email hostname ipv4 ipv6 uuid")
		},
		fits: func(s *size) bool {
			return s.rootObject && s.properties <= 5000 && s.depth <= 10 && s.enumValues <= 1000 && s.characters <= 120_000 && !s.longEnum
		},
	}
}

// Compatible is OpenAI's strict mode with the lengths of strings, which the
// servers that decode by grammar enforce.
func Compatible() Dialect {
	dialect := OpenAI()
	keeps := dialect.keeps
	dialect.keeps = func(keyword string, value gjson.Result) bool {
		return among(keyword, "minLength maxLength") || keeps(keyword, value)
	}
	return dialect
}

// Anthropic is the structured output of Claude, also on Bedrock.
func Anthropic() Dialect {
	return Dialect{
		closed: true,
		keeps: func(keyword string, value gjson.Result) bool {
			return keyword == "minItems" && value.Int() <= 1 ||
				keyword == "pattern" && plainPattern(value.Str) ||
				keyword == "format" && among(value.Str, "date-time time date duration email hostname uri ipv4 ipv6 uuid")
		},
		fits: func(s *size) bool { return s.rootObject && s.optional <= 24 && s.unions <= 16 && !s.recursive },
	}
}

// Gemini is the subset of responseJsonSchema.
func Gemini() Dialect {
	return Dialect{
		keeps: func(keyword string, value gjson.Result) bool {
			return among(keyword, "minimum maximum minItems maxItems") || keyword == "format" && among(value.Str, "date-time date time")
		},
		fits: func(s *size) bool { return !s.recursive },
	}
}
