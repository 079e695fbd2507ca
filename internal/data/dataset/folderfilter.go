package dataset

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
)

// omission is why an entry of a folder gets no row.
type omission int

const (
	included omission = iota
	// unreported is .git, tranche's own folders, and what file managers leave.
	unreported
	ofKeys
	hiddenOrIgnored
	exported
	irregular
	omissions
)

var omissionWords = [omissions]string{
	ofKeys:          "of keys or secrets, which are never sent",
	hiddenOrIgnored: "hidden or ignored by git; pass `--hidden` to take them",
	exported:        "exported by tranche",
	irregular:       "neither ordinary files nor links to files that are read",
}

// omits judges an entry by its name, once the folders that it lies in have passed.
func (r *folderReader) omits(relative string, isDir bool) omission {
	switch name := filepath.Base(relative); {
	case relative == ".":
	case confine.IsKeyName(name):
		return ofKeys
	case r.view.HidesEntry(relative) || isJunkFile(name):
		return unreported
	case !r.b.opts.TakeHidden && (name[0] == '.' || r.ignores.has(filepath.Join(r.dir, relative), isDir)):
		return hiddenOrIgnored
	}
	return included
}

// mayFollow reports whether a link's target is a file that the walk would take too.
func (r *folderReader) mayFollow(target string) bool {
	if info, err := r.root.Lstat(target); err != nil || !info.Mode().IsRegular() {
		return false
	}
	for at := target; at != "."; at = filepath.Dir(at) {
		if r.omits(at, at != target) != included {
			return false
		}
	}
	return true
}

// isJunkFile knows the files that file managers and Office leave beside others.
func isJunkFile(name string) bool {
	name = strings.ToLower(name)
	return name == ".ds_store" || name == "thumbs.db" || name == "desktop.ini" || strings.HasPrefix(name, "._") || strings.HasPrefix(name, "~$")
}

// leftOut has a sentence for each kind of entry that got no row.
func (r *folderReader) leftOut() (sentences []problem.Message) {
	for why, list := range r.omitted {
		if list.files+list.folders > 0 && omissionWords[why] != "" {
			sentences = append(sentences, problem.Messagef("left out %v: "+omissionWords[why], list))
		}
	}
	return sentences
}

// fileList counts files and folders, and remembers the first few.
type fileList struct {
	files, folders int
	first          []string
}

func (l *fileList) note(name string, isDir bool) {
	if isDir {
		l.folders, name = l.folders+1, name+"/"
	} else {
		l.files++
	}
	if len(l.first) < 3 {
		l.first = append(l.first, quote(name))
	}
}

func (l fileList) String() string {
	var counts []string
	if l.files > 0 {
		counts = append(counts, text.Count(l.files, "file"))
	}
	if l.folders > 0 {
		counts = append(counts, text.Count(l.folders, "folder"))
	}
	names := strings.Join(l.first, ", ")
	if l.files+l.folders > len(l.first) {
		names += ", …"
	}
	return fmt.Sprintf("%s (%s)", strings.Join(counts, " and "), names)
}
