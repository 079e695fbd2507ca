package export

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"strconv"
)

// Written is a file that an export made.
type Written struct {
	Path, Digest string
	// Kept is the new name of what was at Path before, or "".
	Kept string
}

// Replaceable reports whether a file with this digest may be lost. Nil allows it for any file.
type Replaceable func(digest string) bool

// Digest identifies a file's content. It is "" unless path is a regular file that can be read.
func Digest(path string) string {
	if isStream(path) {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return digestOf(sum)
}

func digestOf(sum hash.Hash) string { return hex.EncodeToString(sum.Sum(nil)[:16]) }

// HoldsData reports whether path is a regular file that is not empty.
func HoldsData(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0 && !info.IsDir() && !isStream(path)
}

// mustKeep reports whether replacing target by content with this digest would lose something.
func (r Replaceable) mustKeep(target, digest string) bool {
	if r == nil || !HoldsData(target) {
		return false
	}
	old := Digest(target)
	return old == "" || old != digest && !r(old)
}

// KeptPath is the nth of NAME.kept.EXT, NAME.kept.2.EXT and so on.
func KeptPath(path string, n int) string {
	if n == 1 {
		return withInfix(path, ".kept")
	}
	return withInfix(path, ".kept."+strconv.Itoa(n))
}

// keep gives a file the first such name that is free.
func keep(target string) (string, error) {
	for n := 1; ; n++ {
		kept := KeptPath(target, n)
		// Unlike a rename, a link replaces nothing and leaves no moment without the target.
		err := os.Link(target, kept)
		if _, statErr := os.Lstat(kept); err != nil && errors.Is(statErr, fs.ErrNotExist) {
			err = os.Rename(target, kept) // Some file systems have no links.
		}
		if err == nil {
			return kept, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("it is not an untouched export, and could not be kept under another name: %w", err)
		}
	}
}
