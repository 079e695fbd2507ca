package process

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// minSecretLength spares a local server's stand-in for a key, which may be an ordinary word.
const minSecretLength = 8

var secretName = regexp.MustCompile(`(?i)KEY|TOKEN|SECRET|PASSW|_PAT$`)

// Secrets are the values of the keys that programs were passed, longest first.
type Secrets []secret

type secret struct{ name, value string }

// SecretsOf picks, of the passed variables, those that are known to hold keys or are named like one.
func SecretsOf(passed, known []string) (secrets Secrets) {
	for _, name := range passed {
		// Line by line, since a diff puts a sign before each.
		for line := range strings.Lines(os.Getenv(name)) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLength && (slices.Contains(known, name) || secretName.MatchString(name)) {
				secrets = append(secrets, secret{name, line})
			}
		}
	}
	slices.SortStableFunc(secrets, func(a, b secret) int { return len(b.value) - len(a.value) })
	return secrets
}

// Mask puts [$NAME] in the place of each key.
func (s Secrets) Mask(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret.value, "[$"+secret.name+"]")
	}
	return text
}
