package tool

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/text"
)

type pageRequest struct {
	Path          string
	Offset, Limit int
	SkipBytes     int `json:"skip_bytes"`
}

func readFile(ctx context.Context, env *Env, request pageRequest) (string, error) {
	request.Offset = max(request.Offset, 1)
	return inWorkspace(env, request.Path, func(f file) (string, error) {
		opened, err := f.open()
		if err != nil {
			return "", err
		}
		defer opened.Close()
		reader := bufio.NewReaderSize(interruptible{ctx, opened}, maxOutput+1)
		if isBinary(reader) {
			return "", fmt.Errorf("%s is not a UTF-8 text file", request.Path)
		}
		if err := request.seek(reader); err != nil {
			return "", err
		}
		rest, err := reader.Peek(maxOutput + 1)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if len(rest) == 0 && (request.Offset > 1 || request.SkipBytes > 0) {
			return "", fmt.Errorf("%s ends before that offset", request.Path)
		}
		return request.page(rest), nil
	})
}

// seek stops early at the end of the file.
func (r pageRequest) seek(reader *bufio.Reader) (err error) {
	for line := 1; line < r.Offset && err == nil; {
		if _, err = reader.ReadSlice('\n'); err == nil {
			line++
		} else if errors.Is(err, bufio.ErrBufferFull) {
			err = nil
		}
	}
	if err == nil {
		_, err = reader.Discard(r.SkipBytes)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// page shows as many whole lines of rest as fit, or else the start of one.
func (r pageRequest) page(rest []byte) string {
	room := maxOutput
	if !utf8.Valid(rest[:runeStart(rest, room)]) {
		room /= utf8.RuneLen(utf8.RuneError)
	}
	size, lines := 0, 0
	for line := range bytes.Lines(rest) {
		if size+len(line) > room || r.Limit > 0 && lines == r.Limit {
			break
		}
		size, lines = size+len(line), lines+1
	}
	switch {
	case size == len(rest):
		return string(rest)
	case lines > 0:
		return fmt.Sprintf("%s[Lines %d to %d are shown. The file goes on: read again with offset %d.]",
			rest[:size], r.Offset, r.Offset+lines-1, r.Offset+lines)
	}
	size = runeStart(rest, room)
	return fmt.Sprintf("%s\n[Line %d is cut. It goes on: read again with offset %[2]d and skip_bytes %d.]", rest[:size], r.Offset, r.SkipBytes+size)
}

// runeStart moves a cut at n back to where it splits no character.
func runeStart(data []byte, n int) int {
	if n >= len(data) {
		return len(data)
	}
	for least := n - utf8.UTFMax + 1; n > least && !utf8.RuneStart(data[n]); {
		n--
	}
	return n
}

// isBinary judges as git does, by a NUL near the start.
func isBinary(reader *bufio.Reader) bool {
	start, _ := reader.Peek(8000)
	return bytes.IndexByte(start, 0) >= 0
}

// interruptible ends the reading of a huge file when its context ends.
type interruptible struct {
	ctx    context.Context
	reader io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.reader.Read(p)
}

func fileMetadata(_ context.Context, env *Env, arguments struct{ Path string }) (string, error) {
	return inWorkspace(env, arguments.Path, func(f file) (string, error) {
		info, err := f.root.Stat(f.name)
		if err != nil {
			return "", err
		}
		kind := "other"
		if info.IsDir() {
			kind = "folder"
		} else if info.Mode().IsRegular() {
			kind = "file"
		}
		described, err := json.Marshal(map[string]any{
			"path": text.Printable(filepath.ToSlash(f.name)), "type": kind, "bytes": info.Size(),
			"permissions": fmt.Sprintf("%04o", info.Mode().Perm()), "modified": info.ModTime().UTC().Format(time.RFC3339),
		})
		return string(described), err
	})
}
