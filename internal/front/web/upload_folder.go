package web

import (
	"archive/zip"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/extract"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

const (
	// maxUnpacking is how many times the limit on an upload its zip may unpack to.
	maxUnpacking   = 4
	maxUploadFiles = 100_000
)

// settle makes a folder of a zip, or of a single document.
func (u *upload) settle() error {
	switch {
	case u.files > 0:
		return nil
	case strings.EqualFold(filepath.Ext(u.name), ".zip"):
		return u.unzip()
	case extract.FormatOf(u.name, nil) != "":
		return u.becomeFolder()
	}
	return nil
}

// becomeFolder moves the only file so far into a folder, under its own name.
func (u *upload) becomeFolder() error {
	single := u.path()
	target, err := u.placeFor(u.name)
	if err != nil {
		return err
	}
	return problem.Default(problem.Store, os.Rename(single, target))
}

func (u *upload) addToFolder(name string, content io.Reader) error {
	target, err := u.placeFor(name)
	if err != nil {
		return err
	}
	return saveAs(target, content)
}

func (u *upload) placeFor(name string) (string, error) {
	local, err := filepath.Localize(path.Clean(strings.ReplaceAll(name, `\`, "/")))
	if err != nil || local == "." {
		return "", problem.New(problem.InvalidData, "the name %q does not lie inside a folder; rename the file", text.Line(name, 200))
	}
	if u.files++; u.files > maxUploadFiles {
		return "", problem.New(problem.InvalidData, "an upload may have at most %s", text.Count(maxUploadFiles, "file"))
	}
	target := filepath.Join(u.folder, filesFolder, local)
	if _, err := os.Lstat(target); err == nil || os.MkdirAll(filepath.Dir(target), 0o700) != nil {
		return "", problem.New(problem.InvalidData, "the name %q is used twice, or is too long; rename the file", text.Line(name, 200))
	}
	return target, nil
}

func (u *upload) unzip() error {
	packed := u.path()
	archive, err := zip.OpenReader(packed)
	if err != nil {
		return problem.New(problem.InvalidData, "%s cannot be unpacked (%w); make the zip again", u.name, err)
	}
	defer os.Remove(packed)
	defer archive.Close()
	// macOS adds a file of attributes beside each.
	members := slices.DeleteFunc(archive.File, func(f *zip.File) bool { return !f.Mode().IsRegular() || strings.HasPrefix(f.Name, "__MACOSX/") })
	if len(members) == 0 {
		return problem.New(problem.InvalidData, "%s has no files in it", u.name)
	}
	room := u.room
	for _, member := range members {
		// The reader refuses a member that is longer than it says.
		if room -= int64(min(member.UncompressedSize64, 1<<60)); room < 0 {
			return problem.New(problem.InvalidData, "%s unpacks to more than %s; send it in parts", u.name, size(u.room))
		}
	}
	for _, member := range members {
		content, err := member.Open()
		if err == nil && member.Flags&1 != 0 {
			err = errors.New("it has a password")
		}
		if err == nil {
			err = errors.Join(u.addToFolder(member.Name, content), content.Close())
		}
		if err != nil {
			return problem.New(problem.InvalidData, "%s: %s cannot be unpacked: %w", u.name, text.Line(member.Name, 200), err)
		}
	}
	return nil
}
