package subset

import "regexp"

// ClaudeTakesSchema reports whether a model's name is not that of a Claude from before structured output.
func ClaudeTakesSchema(name string) bool {
	return !regexp.MustCompile(`claude-(v?[123]|instant|(sonnet|opus)-4(-[01])?(-\d{8}|@|$))`).MatchString(name)
}
