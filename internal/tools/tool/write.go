package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/text"
)

const maxEditedFile = 16 << 20

type fileContent struct{ Path, Content string }

func (c fileContent) writeTo(f file) (string, error) {
	if err := f.replace(c.Content); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %s to %s.", text.Count(len(c.Content), "byte"), c.Path), nil
}

func writeFile(_ context.Context, env *Env, c fileContent) (string, error) {
	return inWorkspace(env, c.Path, c.writeTo)
}

func saveOutput(_ context.Context, env *Env, c fileContent) (string, error) {
	if env.OutputDir == "" {
		return "", errors.New("this task has no output folder")
	}
	if err := os.MkdirAll(env.OutputDir, 0o700); err != nil {
		return "", err
	}
	return inWorkspace(&Env{Dir: env.OutputDir, OutputDir: env.OutputDir}, c.Path, func(f file) (string, error) {
		if first, _, _ := strings.Cut(filepath.ToSlash(f.name), "/"); strings.EqualFold(first, "answer.md") {
			return "", refuse("answer.md will hold your final answer; choose another name")
		}
		return c.writeTo(f)
	})
}

type edit struct{ Path, Old, New string }

func editFile(_ context.Context, env *Env, e edit) (string, error) {
	return inWorkspace(env, e.Path, func(f file) (string, error) {
		opened, err := f.open()
		if err != nil {
			return "", err
		}
		content, err := io.ReadAll(io.LimitReader(opened, maxEditedFile+1))
		opened.Close()
		if err != nil {
			return "", err
		}
		edited, err := e.apply(string(content))
		if err == nil {
			err = f.replace(edited)
		}
		if err != nil {
			return "", err
		}
		return "Edited " + e.Path + ".", nil
	})
}

func (e edit) apply(content string) (string, error) {
	// Models seldom write the carriage returns of a file that has them.
	if !strings.Contains(content, e.Old) && strings.Contains(content, "\r\n") {
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		e.Old, e.New = crlf.Replace(e.Old), crlf.Replace(e.New)
	}
	first := strings.Index(content, e.Old)
	switch {
	case len(content) > maxEditedFile:
		return "", fmt.Errorf("%s is over 16 MiB, which is too large to edit", e.Path)
	case e.Old == "" && content != "":
		return "", errors.New("old is empty; give the text to replace")
	case first < 0:
		return "", fmt.Errorf("old does not occur in %s; read the file and copy the text exactly", e.Path)
	case first != strings.LastIndex(content, e.Old):
		return "", fmt.Errorf("old occurs more than once in %s; include more of the text around it", e.Path)
	}
	return strings.Replace(content, e.Old, e.New, 1), nil
}
