package exports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/data/remote"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// An export's metadata names its batch, and says whether that was a pilot. A copy that was edited and put back has neither.
const batchNote, pilotNote = "tranche-batch", "tranche-pilot"

// object is the place of an export in a bucket.
type object struct {
	bucket *remote.Bucket
	// root is the bucket's address, with its slash.
	root, key string
	format    export.Format
}

// openObject gives the results a name if the address is that of a prefix, and refuses to write over or among the inputs.
func openObject(ctx context.Context, location, format string, sources ...string) (o *object, err error) {
	o = &object{}
	if o.bucket, o.key, err = remote.OpenBucket(ctx, location); err != nil {
		return nil, writeError(location, err)
	}
	o.root = strings.TrimSuffix(strings.TrimSuffix(address.Printable(location), o.key), "/") + "/"
	if o.key == "" || strings.HasSuffix(o.key, "/") {
		o.key += "results." + strings.Replace(cmp.Or(strings.ToLower(format), "jsonl"), string(export.ParquetReady), "jsonl", 1)
	}
	for _, source := range sources {
		if source == o.root+o.key {
			return nil, problem.New(problem.Usage, "%s is an input, and is never overwritten; name another object", source)
		}
		if source != "" && strings.HasPrefix(o.root+o.key, strings.TrimSuffix(source, "/")+"/") {
			return nil, problem.New(problem.Usage, "%s is under the data's prefix, where the next run would read it as data; name another place", o.root+o.key)
		}
	}
	o.format, err = export.FormatOf(o.root+o.key, format)
	return o, err
}

func (s *Service) checkObject(ctx context.Context, d *ledger.Dataset, p *pipeline.Pipeline, location string, options Options) error {
	o, err := openObject(ctx, location, options.Format, d.Source)
	if err != nil {
		return err
	}
	if _, _, err = o.notes(ctx, o.key); err == nil {
		err = o.bucket.CheckPut(ctx, o.key)
	}
	if err = cmp.Or(writeError(location, err), export.CheckRows(o.format, d.Rows)); err != nil {
		return err
	}
	return s.checkInput(ctx, d, p, o.format, options)
}

func (s *Service) exportObject(ctx context.Context, id, location string, options Options, keepComplete bool) (*Exported, error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	o, err := openObject(ctx, location, options.Format, p.Plan.Source)
	if err != nil {
		return nil, err
	}
	_, _, table, err := s.table(ctx, id, o.format, options)
	if err != nil {
		return nil, err
	}
	exported := &Exported{Format: o.format}
	table.Items = counting(table.Items, &exported.Rows)
	return exported, writeError(location, o.write(ctx, b, table, keepComplete, exported))
}

func (o *object) write(ctx context.Context, b *ledger.Batch, table export.Table, keepComplete bool, exported *Exported) error {
	key, partial, finished := o.key, export.PartialPath(o.key), b.State == job.Completed
	if keepComplete && !finished {
		notes, exists, err := o.notes(ctx, key)
		if err != nil {
			return err
		}
		if exists && notes[batchNote] != b.UID && (!isPiloting(b) || notes[pilotNote] != "true") {
			key, exported.Beside = partial, o.root+key
		}
	}
	exported.Path = o.root + key
	folder, err := os.MkdirTemp("", "tranche-export-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	draft := filepath.Join(folder, "draft")
	files, err := export.File(draft, o.format, table, nil)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := o.put(ctx, b, file.Path, key+strings.TrimPrefix(file.Path, draft), exported); err != nil {
			return err
		}
	}
	if !keepComplete || !finished {
		return nil
	}
	for _, outdated := range filesOf(partial, o.format) {
		if notes, _, _ := o.notes(ctx, outdated); notes[batchNote] == b.UID {
			_ = o.bucket.Delete(ctx, outdated) // One that stays does no harm.
		}
	}
	return nil
}

// notes returns an object's metadata, and whether it exists.
func (o *object) notes(ctx context.Context, key string) (map[string]string, bool, error) {
	metadata, err := o.bucket.Metadata(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return metadata, err == nil, err
}

func (o *object) put(ctx context.Context, b *ledger.Batch, path, key string, exported *Exported) error {
	notes, exists, err := o.notes(ctx, key)
	if err != nil {
		return err
	}
	if exists && notes[batchNote] == "" {
		kept, err := o.keep(ctx, key)
		if err != nil {
			return fmt.Errorf("it is not an untouched export, and could not be kept under another name: %w", err)
		}
		exported.Kept = append(exported.Kept, o.root+kept)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return o.bucket.Put(ctx, remote.Upload{
		Key: key, Content: io.NewSectionReader(file, 0, info.Size()), Metadata: map[string]string{batchNote: b.UID, pilotNote: strconv.FormatBool(isPiloting(b))},
	})
}

func (o *object) keep(ctx context.Context, key string) (string, error) {
	for n := 1; ; n++ {
		kept := export.KeptPath(key, n)
		if _, taken, err := o.notes(ctx, kept); err != nil {
			return "", err
		} else if !taken {
			return kept, o.bucket.Copy(ctx, key, kept)
		}
	}
}
