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
	if err := copyFile(from, to); err != nil {
		return err
	}
	if err := copyFile(from+"-wal", to+"-wal"); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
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
