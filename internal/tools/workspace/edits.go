package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/wait"
)

// stampLag allows for file systems, which stamp files by a coarser clock.
const stampLag = 10 * time.Millisecond

// pulse is how often a run notes that it is alive, which bounds the time in which a command that was cut short may have written.
const pulse = 250 * time.Millisecond

// runRecord is the name of the record of the last run, which no file can have.
const runRecord = ""

// Edits records how a batch has left the files of the folder that gives its
// rows, which tells its own changes from its user's. Paths have slashes.
type Edits struct {
	Dir string
	Options
	// Created and Worked bound the work of a batch that is older than these records.
	Created, Worked time.Time

	stopPulse func()
	// gone holds, by digest, the files that were edited to it and are no longer in their places.
	gone sync.Map
}

// Edit is the record of one file.
type Edit struct {
	// Row is 0 for a file that no item has taken up.
	Row int64
	// Digest is of the file as its row's last finished write left it, and Later as the rest of a run did.
	Digest, Later string
	// Busy says that its row is writing, or was when its host died.
	Busy bool
}

// Left says whether the batch left the file with this digest.
func (e Edit) Left(digest string) bool {
	return digest != "" && (digest == e.Digest || digest == e.Later)
}

type period struct{ From, To time.Time }

func (p period) holds(t time.Time) bool { return t.After(p.From.Add(-stampLag)) && !t.After(p.To) }

func (o Options) editsDir() string { return filepath.Join(o.StateDir, "edits") }

func (e *Edits) load(path string, record any) bool {
	data, err := os.ReadFile(filepath.Join(e.editsDir(), TextDigest(path)))
	return err == nil && json.Unmarshal(data, record) == nil
}

func (e *Edits) save(path string, record any) error {
	if err := os.MkdirAll(e.editsDir(), 0o700); err != nil {
		return storeFault(err)
	}
	file, err := os.CreateTemp(e.editsDir(), "new")
	if err != nil {
		return storeFault(err)
	}
	return storeFault(json.NewEncoder(file).Encode(record), file.Close(), os.Rename(file.Name(), filepath.Join(e.editsDir(), TextDigest(path))))
}

// Get returns a file's record, if it has one.
func (e *Edits) Get(path string) (edit Edit, found bool) {
	found = e.load(path, &edit)
	return edit, found
}

// Put replaces a file's record, and notes that the run was still at work.
func (e *Edits) Put(path string, edit Edit) error { return errors.Join(e.save(path, edit), e.extend()) }

func (e *Edits) extend() error {
	run := period{From: time.Now()}
	e.load(runRecord, &run)
	return e.save(runRecord, period{run.From, time.Now()})
}

// Start begins a run, which Stop must end.
func (e *Edits) Start() error {
	if err := e.save(runRecord, period{time.Now(), time.Now()}); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() {
		for wait.For(ctx, pulse) {
			_ = e.extend() // The next Put reports a folder that cannot be written.
		}
	})
	e.stopPulse = func() { cancel(); beating.Wait() }
	return nil
}

// Stop ends a run.
func (e *Edits) Stop() error {
	if e.stopPulse != nil {
		e.stopPulse()
	}
	return errors.Join(e.extend(), e.Sync())
}

// Sync records the files that were last written during the last run, which a host that died has not done.
func (e *Edits) Sync() error {
	run, dir := period{e.Created, e.Worked}, confine.Real(e.Dir)
	recorded, view := e.load(runRecord, &run), confine.NewView(e.Hidden, dir)
	late := period{run.From, run.To.Add(4 * pulse)}
	cut := e.cutWrites(late)
	return fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, unreadable error) error {
		if unreadable != nil || path != "." && entry.IsDir() && view.HidesEntry(path) {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			return nil
		}
		inRun := run.holds(changeTime(info)) || !recorded && run.holds(info.ModTime())
		// No digest is known of a half-made edit, but a file keeps its date when it is moved.
		inRun = inRun || cut.holds(info.ModTime()) && !late.holds(changeTime(info))
		if !inRun && !late.holds(changeTime(info)) {
			return nil
		}
		edit, _ := e.Get(path)
		if !inRun && !edit.Busy {
			return nil
		}
		now := e.Digest(path)
		if edit.Row > 0 && !edit.Left(now) {
			if err := e.noteContent(path, now); err != nil {
				return err
			}
		}
		edit.Later = now
		return e.save(path, edit)
	})
}

// Predates says whether a file has not been written since before the batch was made.
func (e *Edits) Predates(path string) bool {
	info, err := os.Stat(filepath.Join(e.Dir, path))
	return err == nil && changeTime(info).Before(e.Created)
}

// IsGone says whether nothing is at a file's place.
func (e *Edits) IsGone(path string) bool { return !exists(filepath.Join(e.Dir, path)) }

// Digest is that of a file as it is now, or "" if there is none to read. For
// UTF-8 and marked UTF-16, it is the TextDigest of the file's text.
func (e *Edits) Digest(path string) string { return fileDigest(filepath.Join(e.Dir, path)) }

func fileDigest(path string) string {
	if !isRegular(path) {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	return digestOf(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())))
}

// TextDigest is the Digest of a file that holds this text.
func TextDigest(text string) string { return digestOf(strings.NewReader(text)) }

func digestOf(r io.Reader) string {
	hash := sha256.New()
	_, _ = io.Copy(hash, r) // A file that cannot be read to its end counts as changed.
	return hex.EncodeToString(hash.Sum(nil))
}
