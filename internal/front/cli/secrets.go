package cli

import (
	"os"
	"strings"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/text"
)

// shellWord spells a word of a command that is shown. An address with a secret
// becomes the variable that holds it or, if none does, a name to fill in.
func shellWord(word string) string {
	if !isSecretAddress(word) {
		return text.ShellWord(word)
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == word {
			return `"$` + name + `"`
		}
	}
	return "URL"
}

// isSecretAddress leaves alone a prompt that begins with a link.
func isSecretAddress(word string) bool {
	return address.HasSecret(word) && (address.IsDatabase(word) || !strings.ContainsAny(word, " \n"))
}

// withoutSecrets takes those of the command's addresses out of a message that repeats an argument.
func withoutSecrets(message string) string {
	for _, arg := range os.Args {
		if _, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(arg, "-") {
			arg = value
		}
		if isSecretAddress(arg) {
			message = strings.ReplaceAll(message, arg, address.Printable(arg))
		}
	}
	return message
}
