package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

const (
	maxFaults      = 3
	maxFaultLength = 300
)

// describe turns a tree of validation errors into one bounded line. The
// validator walks maps, so everything is sorted to keep the line stable.
func describe(err error) string {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return text.Line(err.Error(), maxFaultLength)
	}
	return summarize(faults(failure, 0))
}

func summarize(lines []string) string {
	slices.Sort(lines)
	lines = slices.Compact(lines)
	if len(lines) > maxFaults {
		lines = append(lines[:maxFaults], fmt.Sprintf("and %d more", len(lines)-maxFaults))
	}
	return strings.Join(lines, "; ")
}

// faults lists the causes, leaving out the first known steps of their locations.
func faults(failure *jsonschema.ValidationError, known int) (lines []string) {
	what, location := "", failure.InstanceLocation
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			lines = append(lines, faults(cause, known)...)
		}
		return lines
	case *kind.AnyOf, *kind.OneOf:
		var alternatives []string
		for _, cause := range failure.Causes {
			alternatives = append(alternatives, summarize(faults(cause, len(location))))
		}
		what = "fits no alternative: " + strings.Join(alternatives, ", or ")
		if alternatives == nil {
			what = "fits more than one alternative of oneOf"
		}
	case *kind.PropertyNames:
		// The validator goes on writing to the location that it gives this error.
		what, location = describeKind(failure.ErrorKind), nil
	default:
		what = describeKind(failure.ErrorKind)
	}
	if len(location) > known {
		what = text.Clip(strings.Join(location[known:], "."), 100) + ": " + what
	}
	return []string{text.Clip(text.Printable(strings.ReplaceAll(what, "\n", `\n`)), maxFaultLength)}
}

func describeKind(fault jsonschema.ErrorKind) string {
	switch k := fault.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Enum:
		return fmt.Sprintf("%s is not one of %s", show(k.Got), showList(k.Want))
	case *kind.Const:
		return fmt.Sprintf("must be %s, not %s", show(k.Want), show(k.Got))
	case *kind.Required:
		return "lacks the required " + showList(k.Missing)
	case *kind.AdditionalProperties:
		return "must not have " + showList(slices.Sorted(slices.Values(k.Properties)))
	case *kind.FalseSchema:
		return "is not allowed"
	case *kind.Pattern:
		return fmt.Sprintf("%s does not match the pattern %s", show(k.Got), k.Want)
	case *kind.Format:
		return fmt.Sprintf("%s is not a valid %s: %v", show(k.Got), k.Want, formatFault(k))
	}
	return fault.LocalizedString(message.NewPrinter(language.English))
}

// dateTime takes apart what is nearly a date-time: the T, the time, its seconds and the zone.
var dateTime = regexp.MustCompile(`(?i)^\d{4}-\d\d-\d\d(?:([T ])(\d\d:\d\d)(:\d\d(?:\.\d+)?)?)?(Z|[-+]\d\d:\d\d)?$`)

// formatFault says what a date-time lacks, where the validator would count its characters.
func formatFault(k *kind.Format) string {
	if k.Want != "date-time" {
		return k.Err.Error()
	}
	const example = "write it as in 2025-01-31T14:30:00Z or 2025-01-31T14:30:00+01:00"
	found := dateTime.FindStringSubmatch(wordOf(k.Got))
	if found == nil {
		return example
	}
	var lacks []string
	if found[1] == " " {
		lacks = append(lacks, "a T before the time")
	}
	if found[2] == "" {
		lacks = append(lacks, "a time")
	} else if found[3] == "" {
		lacks = append(lacks, "seconds")
	}
	if found[4] == "" {
		lacks = append(lacks, "a time zone")
	}
	if lacks == nil {
		return "a part of it is out of range"
	}
	last := len(lacks) - 1
	return "it lacks " + strings.TrimPrefix(strings.Join(lacks[:last], ", ")+" and "+lacks[last], " and ") + "; " + example
}

func show(value any) string {
	if s, ok := value.(string); ok {
		return string(record.String(text.Clip(s, 60)))
	}
	// The value was read from JSON, so it can be written as JSON.
	encoded, _ := json.Marshal(value)
	return text.Clip(string(encoded), 60)
}

// showList shows as many values as leave room to count the rest.
func showList[T any](values []T) string {
	shown := make([]string, len(values))
	count := 0
	for length := 0; count < len(values) && length < maxFaultLength/3; count++ {
		shown[count] = show(values[count])
		length += len(shown[count])
	}
	return text.List(shown, count)
}
