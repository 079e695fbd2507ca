package dataset

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// StagePrompts stages a list of prompts as a table with the one column "prompt".
func StagePrompts(ctx context.Context, prompts []string) (*Staged, error) {
	return stage(ctx, "the prompt list", Options{}, func(b *builder) error {
		if len(prompts) == 0 {
			return errors.New("it is empty; give at least one prompt")
		}
		b.describe("prompts", "prompt list")
		err := b.columns.declare(1, []string{"prompt"})
		for i := 0; i < len(prompts) && err == nil; i++ {
			if blank(prompts[i]) {
				return fmt.Errorf("prompt %d is empty; write it or remove it", i+1)
			}
			err = b.add(int64(i+1), []cell{{0, record.AppendString(nil, prompts[i])}})
		}
		return err
	})
}

// ReadPrompts reads a list of prompts: a .json array of strings, a .jsonl file
// of strings, or else text with a prompt on each line that does not start with #.
func ReadPrompts(path string) ([]string, error) {
	prompts, err := readPrompts(path)
	if err == nil && len(prompts) == 0 {
		err = errorAt(1, "the list is empty: it has no prompts; add at least one")
	}
	if err != nil {
		return nil, locate(path, err)
	}
	return prompts, nil
}

func readPrompts(path string) (prompts []string, err error) {
	src, err := openSource(context.Background(), Options{Dataset: job.Dataset{Source: path}})
	if err != nil {
		return nil, err
	}
	defer src.close()
	t := asText(src, utf8Charset)
	err = t.read("save the file as UTF-8", func() (err error) {
		prompts, err = promptsIn(t, textFormatOf(path))
		return err
	})
	return prompts, err
}

func promptsIn(t textSource, format string) (prompts []string, err error) {
	takeJSON := func(line int64, raw string) error {
		prompt, fault := decodePrompt(raw)
		if prompts = append(prompts, prompt); fault != "" {
			return errorAt(line, "%s", fault)
		}
		return nil
	}
	switch head := strings.TrimSpace(t.head()); {
	case format == "jsonl":
		err = eachLine(t.open(), takeJSON)
	case format != "json":
		err = eachLine(t.open(), func(_ int64, content string) error {
			if content = strings.TrimSpace(content); content[0] != '#' {
				prompts = append(prompts, content)
			}
			return nil
		})
	case head != "" && head[0] != '[':
		err = errorAt(1, `the file must hold an array of strings, such as ["first prompt", "second prompt"]`)
	default:
		err = eachJSONValue(t.open(), head != "", takeJSON)
	}
	return prompts, err
}

func decodePrompt(raw string) (prompt, fault string) {
	canonical, err := appendCanonical(nil, raw)
	switch {
	case err != nil && !jsonStart.MatchString(raw):
		return "", jsonFault(raw, err) + `; each prompt must be a string in double quotes`
	case err != nil || canonical[0] != '"':
		return "", fmt.Sprintf("a prompt must be a string, but this is %s", text.Line(raw, 40))
	}
	if prompt = record.Value(canonical).Text(); blank(prompt) {
		return "", "the prompt is empty; write it or remove it"
	}
	return prompt, ""
}
