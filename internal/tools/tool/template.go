package tool

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	placeholder     = regexp.MustCompile(`\{[^{}]+\}`)
	shellName       = regexp.MustCompile(`(?i)^(a|ba|da|c|tc|k|mk|z|fi)?sh(\.exe)?$`)
	windowsShell    = regexp.MustCompile(`(?i)^(cmd|powershell|pwsh)(\.exe)?$`)
	scriptFlag      = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
	commandFlag     = regexp.MustCompile(`(?i)^[-/](c|k|command)$`)
	optionWithValue = regexp.MustCompile(`^([-+][a-zA-Z]*[oO]|--rcfile|--init-file)$`)
)

// template is a declared command line. Only braces around a parameter's name
// are a placeholder.
type template struct {
	words      []string
	parameters map[string]json.RawMessage
}

func (t template) isPlaceholder(braced string) bool {
	return t.parameters[braced[1:len(braced)-1]] != nil
}

func (t template) check() error {
	if len(t.words) == 0 {
		return errors.New("command is empty")
	}
	if t.takesValue(t.words[0]) {
		return errors.New("the program itself may not be a placeholder")
	}
	if windowsShell.MatchString(filepath.Base(t.words[0])) && slices.ContainsFunc(beforeScriptFile(t.words[1:]), t.takesValue) {
		return errors.New(`cmd and PowerShell would run a model's text in a placeholder; pass it to a script, as in [pwsh, -File, check.ps1, "{path}"]`)
	}
	for i, word := range t.words {
		if shellName.MatchString(filepath.Base(word)) && t.takesValue(inlineScript(t.words[i+1:])) {
			return errors.New(`a placeholder in a shell script would run a model's text; pass it as a word of its own, as in [sh, -c, 'wc "$1"', sh, "{path}"]`)
		}
	}
	return nil
}

func (t template) takesValue(word string) bool {
	return slices.ContainsFunc(placeholder.FindAllString(word, -1), t.isPlaceholder)
}

// beforeScriptFile returns the arguments that cmd or PowerShell reads as code or
// runs: all of them, but for those after the script that -File names.
func beforeScriptFile(arguments []string) []string {
	at := slices.IndexFunc(arguments, func(word string) bool { return strings.EqualFold(word, "-File") })
	if at < 0 || slices.ContainsFunc(arguments[:at], commandFlag.MatchString) {
		return arguments
	}
	return arguments[:min(at+2, len(arguments))]
}

// inlineScript returns the script among a shell's arguments: the first that is
// no option, if -c came before it.
func inlineScript(arguments []string) string {
	inline := false
	for i, word := range arguments {
		isOption := strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+") || i > 0 && optionWithValue.MatchString(arguments[i-1])
		if inline = inline || scriptFlag.MatchString(word); inline && !isOption {
			return word
		}
		if !isOption {
			break
		}
	}
	return ""
}

// fill leaves out a word whose argument is absent or null.
func (t template) fill(arguments json.RawMessage) ([]string, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &values); err != nil {
		return nil, errors.New("bad arguments: they must be a JSON object")
	}
	var words []string
	optionsEnded := false
	for i, word := range t.words {
		absent := false
		filled := placeholder.ReplaceAllStringFunc(word, func(braced string) string {
			if !t.isPlaceholder(braced) {
				return braced
			}
			raw := values[braced[1:len(braced)-1]]
			absent = absent || raw == nil || string(raw) == "null"
			value := string(raw)
			_ = json.Unmarshal(raw, &value) // What is not a string stays JSON.
			return value
		})
		if absent {
			continue
		}
		if strings.HasPrefix(filled, "-") && !strings.HasPrefix(word, "-") && !optionsEnded {
			return nil, refuse("the value for %s may not start with a dash, which would make it an option", word)
		}
		// After a word that was left out, an option could take "--" as its value.
		optionsEnded = optionsEnded || word == "--" && len(words) == i
		words = append(words, filled)
	}
	return words, nil
}
