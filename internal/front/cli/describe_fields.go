package cli

import (
	"cmp"
	"fmt"

	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/text"
)

func describeFields(s *terminal.Screen, fields []preflight.Field) {
	const maxShown, maxChoices = 12, 5
	label := "Fields"
	for _, field := range fields[:min(len(fields), maxShown)] {
		name, kind := field.Name, cmp.Or(map[string]string{"string": "text", "boolean": "true or false", "json": "JSON"}[field.Type], field.Type)
		if field.Step != "prompt" {
			name = "[" + field.Step + "] " + name
		}
		if len(field.Choices) > 0 {
			choices := make([]string, len(field.Choices))
			for i, choice := range field.Choices {
				choices[i] = text.Line(record.Value(choice).Text(), 40)
			}
			if kind = fmt.Sprintf("%s (%s)", text.Count(len(choices), "choice"), text.List(choices, maxChoices)); field.Type == "list" {
				kind = "a list from " + kind
			}
		}
		if field.Described > 0 {
			kind += ", " + text.Number(field.Described) + " described"
		}
		if field.Nullable {
			kind += ", or null"
		}
		s.Field(label, "%s: %s", name, kind)
		label = ""
	}
	if len(fields) > maxShown {
		s.Field("", "and %d more", len(fields)-maxShown)
	}
}
