package document

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextBytes is the limit of a prompt file, which is that of a row.
const maxTextBytes = 16 << 20

// ReadFile returns the bytes of a file that is small enough to be a document.
func ReadFile(path string) ([]byte, error) { return readUpTo(path, MaxBytes) }

// ReadText returns a prompt file's text. Its line ends become line feeds, so
// that one file gives one prompt however it was checked out.
func ReadText(path string) (string, error) {
	data, err := readUpTo(path, maxTextBytes)
	if err != nil {
		return "", err
	}
	content, err := decodeText(data)
	return content, (&Document{name: path}).Locate(err)
}

// Resolve makes a path from a file in dir absolute. A leading ~ is the home
// folder. It changes nothing if either argument is empty.
func Resolve(dir, path string) string {
	if dir == "" || path == "" {
		return path
	}
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func readUpTo(path string, limit int) (data []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", path, failed.Err)
	}
	if len(data) > limit {
		return nil, tooLarge(path, limit)
	}
	return data, err
}

func tooLarge(name string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB; keep rows in a dataset and long prompts in files of their own", name, limit>>20)
}

func decodeText(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	content := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	number := 0
	for line := range strings.Lines(content) {
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", faultOn(number, "this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return content, nil
}
