package ledger

import (
	"errors"
	"io"
	"os"
)

// copyDatabase copies a SQLite file that is not in use, with its log if it has one.
func copyDatabase(from, to string) error {
	if info, err := os.Stat(from); err == nil && (info.IsDir() || info.Size() == 0) {
		return errors.New("it is empty or a folder")
	}
	if holdsOtherData(from) {
		return errors.New("it was not written by tranche backup")
	}
	if err := copyFile(from, to); err != nil {
		return err
	}
	if err := copyFile(from+"-wal", to+"-wal"); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// holdsOtherData says whether there is a file at path that is neither empty nor SQLite's.
func holdsOtherData(path string) bool {
	const magic = "SQLite format 3\x00"
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err == nil && !info.IsDir()
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(magic)))) // What cannot be read does not match.
	return len(head) > 0 && string(head) != magic
}

// publish makes a draft durable, and gives it its name.
func publish(draft, path string) error {
	file, err := os.OpenFile(draft, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
