// Package attachment finds, checks and reads the images and PDFs that rows name.
package attachment

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/model"
)

// Folder is the dataset's folder, which attachments stay under.
type Folder struct {
	Root string
	// Hidden are absolute paths that are left out, besides .git and .env*.
	Hidden []string
	// Stored, if set, returns the copy of a file that has a StoredName, in place of the folder.
	Stored func(name string) ([]byte, error)
}

// StoredName names the copy of the file that a row attaches by this path.
func StoredName(path string) string {
	return fmt.Sprintf("attachments/%x", sha256.Sum256([]byte(path)))
}

// Info is what is known of an attachment that a model can take.
type Info struct {
	// Digest is the SHA-256 of its bytes.
	Digest [32]byte
	Size   int64
	// MaxTokens bounds the input tokens that it adds to a call.
	MaxTokens int64
}

// Paths returns what a cell names: a path, a list of paths, or none for null
// and "". A text cell may hold the list as JSON, as it must in a CSV file.
func (Folder) Paths(cell record.Value) ([]string, error) {
	value := gjson.Parse(string(cell))
	if list := strings.TrimSpace(value.Str); strings.HasPrefix(list, "[") && gjson.Valid(list) {
		value = gjson.Parse(list)
	}
	var paths []string
	for _, path := range value.Array() {
		if path.Type != gjson.String && path.Type != gjson.Null {
			return nil, problem.New(problem.InvalidData, "an attachment must be a path or a list of paths, not %s", text.Line(string(cell), 60))
		}
		if strings.TrimSpace(path.Str) != "" {
			paths = append(paths, path.Str)
		}
	}
	return paths, nil
}

// Inspect checks a file as Read does, and keeps none of it.
func (f Folder) Inspect(path string, traits model.Traits) (Info, error) {
	_, info, err := f.Read(path, traits)
	return info, err
}

// Read returns a file that lies in the folder, if the model takes its type and
// size. Its error is problem.InvalidData unless it is that of Stored.
func (f Folder) Read(path string, traits model.Traits) (model.Attachment, Info, error) {
	content, size, err := f.Open(path)
	if err != nil {
		return model.Attachment{}, Info{}, err
	}
	defer content.Close()
	file, err := read(filepath.Base(path), content, size, traits)
	if err != nil {
		return model.Attachment{}, Info{}, invalid(path, err)
	}
	return file, Info{Digest: sha256.Sum256(file.Data), Size: int64(len(file.Data)), MaxTokens: maxTokens(file, traits)}, nil
}

func invalid(path string, err error) error {
	return problem.New(problem.InvalidData, "attachment %q: %w", text.Clip(path, 200), err)
}

// Open returns the content and the size of a file that lies in the folder, whatever its type.
func (f Folder) Open(path string) (io.ReadCloser, int64, error) {
	if f.Stored == nil {
		file, size, err := f.open(path)
		if err != nil {
			return nil, 0, invalid(path, err)
		}
		return file, size, nil
	}
	data, err := f.Stored(StoredName(path))
	if problem.CodeOf(err) == problem.NotFound {
		err = invalid(path, errors.New("it was missing, or could not be sent, when the batch's attachments were stored"))
	}
	return io.NopCloser(bytes.NewReader(data)), int64(len(data)), err
}

// open returns a regular file inside the folder, and its size.
func (f Folder) open(path string) (*os.File, int64, error) {
	if strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://") {
		return nil, 0, fmt.Errorf("a URL is not fetched: download the file into %s, and give its path", f.Root)
	}
	base := confine.Real(f.Root)
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	// Resolving first admits absolute links that stay inside. os.Root then
	// refuses whatever has been swapped for a link since.
	rel, err := filepath.Rel(base, confine.Real(path))
	if err != nil || !filepath.IsLocal(rel) {
		return nil, 0, fmt.Errorf("it is outside the dataset's folder, %s: move it there", f.Root)
	}
	named, err := filepath.Rel(base, path)
	if confine.Hides(f.Hidden, base, rel) || err == nil && filepath.IsLocal(named) && confine.Hides(f.Hidden, base, named) {
		return nil, 0, errors.New("it is in a place that is never sent to a model, such as the store, .git or .env")
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return nil, 0, err
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	file, err := root.OpenFile(rel, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, fmt.Errorf("there is no such file in %s", f.Root)
	}
	if err != nil {
		return nil, 0, err
	}
	stat, err := file.Stat()
	if err != nil || !stat.Mode().IsRegular() {
		file.Close()
		return nil, 0, errors.New("it is not a regular file")
	}
	return file, stat.Size(), nil
}
