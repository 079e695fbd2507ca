package workspace

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// objects keeps each content once, in a file named by its hash. A file gets that
// name only when it is whole and on disk.
type objects struct{ dir string }

func openObjects(dir string) (objects, error) {
	store := objects{dir}
	if err := cmp.Or(makeIgnored(dir), removeAll(store.scratch()), os.Mkdir(store.scratch(), 0o700)); err != nil {
		return store, err
	}
	parent := filepath.Dir(dir)
	return store, cmp.Or(syncFolder(parent), syncFolder(filepath.Dir(parent)))
}

// scratch holds temporary files, where the next run finds those of a crash.
func (o objects) scratch() string { return filepath.Join(o.dir, "tmp") }

func (o objects) path(id string) string { return filepath.Join(o.dir, id) }

func hashOf(content io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (o objects) put(content io.ReadSeeker) (string, error) {
	id, err := hashOf(content)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(o.path(id)); err == nil {
		return id, nil
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(o.scratch(), "")
	if err != nil {
		return "", err
	}
	// The content may have changed since it was first read.
	id, err = hashOf(io.TeeReader(content, temp))
	if err := cmp.Or(err, temp.Sync(), temp.Close()); err != nil {
		return "", errors.Join(err, os.Remove(temp.Name()))
	}
	// Windows cannot replace the same content that another goroutine has just stored and has open.
	if err := os.Rename(temp.Name(), o.path(id)); err != nil {
		if _, missing := os.Stat(o.path(id)); missing != nil {
			return "", err
		}
		_ = os.Remove(temp.Name()) // The next run clears it otherwise.
	}
	return id, nil
}

// save also makes the names of all earlier objects durable. Gob, unlike JSON,
// keeps file names that are not UTF-8.
func (o objects) save(value any) (string, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return "", err
	}
	id, err := o.put(bytes.NewReader(encoded.Bytes()))
	return id, cmp.Or(err, syncFolder(o.dir))
}

func (o objects) load(id string, into any) error {
	file, err := os.OpenInRoot(o.dir, id)
	if err == nil {
		defer file.Close()
		err = gob.NewDecoder(file).Decode(into)
	}
	if err != nil {
		return fmt.Errorf("cannot read a snapshot in %s: %w; rewind the item to its first step to start it afresh", o.dir, err)
	}
	return nil
}
