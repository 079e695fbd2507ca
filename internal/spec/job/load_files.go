package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/schema"
)

var errNoFiles = errors.New("@FILE works only in a job that is itself a file; put the content here instead")

// ReadPrompt returns the text of the file that "@FILE" names, relative to dir,
// and any other value as it is. A leading "@@" stands for "@".
func ReadPrompt(value, dir string) (string, error) {
	name, marked := strings.CutPrefix(value, "@")
	if marked && strings.HasPrefix(name, "@") && !strings.HasPrefix(name, "@ ") {
		return name, nil
	}
	// A YAML block leaves a line end after the name.
	name = strings.TrimRightFunc(name, unicode.IsSpace)
	switch {
	case !marked || !namesFile(name, dir):
		return value, nil
	case dir == "":
		return "", problem.Default(problem.InvalidJob, errNoFiles)
	}
	content, err := document.ReadText(document.Resolve(dir, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", problem.New(problem.InvalidJob, "%w; check the path or, if the text itself starts with @, write @@", err)
	case err == nil && strings.TrimSpace(content) == "":
		return "", problem.New(problem.InvalidJob, "%s is empty; write the prompt in it", name)
	}
	return content, problem.Default(problem.InvalidJob, err)
}

var fileExtension = regexp.MustCompile(`\.[A-Za-z]\w{0,7}$`)

// namesFile tells "@my prompts/system.txt" from "@support please sort {text}".
func namesFile(name, dir string) bool {
	if name == "" || strings.ContainsAny(name, "{\n") {
		return false
	}
	if !strings.ContainsFunc(name, unicode.IsSpace) || fileExtension.MatchString(name) {
		return true
	}
	if dir == "" {
		return false
	}
	_, err := os.Stat(document.Resolve(dir, name))
	return err == nil
}

// ExpandSchema gives the JSON Schema that a field's value stands for: itself
// or, if it is a string, what ReadSchema makes of that.
func ExpandSchema(value json.RawMessage, dir string) (json.RawMessage, error) {
	if value == nil || value[0] == '{' {
		return value, nil
	}
	var spec string
	if json.Unmarshal(value, &spec) != nil {
		return nil, errors.New(`must be a JSON Schema, "@FILE", or shorthand as one text, such as "label: a|b, reason"`)
	}
	return ReadSchema(spec, dir)
}

// ReadSchema expands shorthand, inline JSON or "@FILE", relative to dir. The file
// holds a JSON Schema in JSON or YAML or, under any other extension, either
// JSON or shorthand.
func ReadSchema(spec, dir string) (json.RawMessage, error) {
	name, isFile := strings.CutPrefix(strings.TrimSpace(spec), "@")
	if !isFile {
		return schema.ExpandWith(spec, labelsIn(dir))
	}
	if dir == "" {
		return nil, problem.Default(problem.InvalidJob, errNoFiles)
	}
	content, err := document.ReadText(document.Resolve(dir, name))
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, err)
	}
	if !hasDocumentExtension(name) {
		raw, err := schema.ExpandWith(content, labelsIn(filepath.Dir(document.Resolve(dir, name))))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return raw, nil
	}
	raw, err := document.JSON(name, []byte(content))
	if err == nil && raw[0] != '{' {
		return nil, problem.New(problem.InvalidJob, `%s must hold a JSON Schema, such as {"type": "object", "properties": {…}}`, name)
	}
	return raw, problem.Default(problem.InvalidJob, err)
}

// mayBeDocument goes by a file's name and size alone.
func mayBeDocument(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() <= document.MaxBytes && hasDocumentExtension(path)
}

func hasDocumentExtension(path string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}
