package dataset

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/data/remote"
	"github.com/tranche/tranche/internal/problem"
)

const downloadsAtOnce = 8

// readAddress stages what a database, an object store or a web server holds.
func readAddress(b *builder, named string) error {
	switch scheme := address.Scheme(b.opts.Source); {
	case address.IsDatabase(b.opts.Source):
		return readDatabase(b)
	case scheme == address.S3:
		return readBucket(b, named)
	case scheme == address.HTTPS || scheme == address.HTTP:
		location := b.opts.Source
		b.opts.Source, _, _ = strings.Cut(address.Printable(location), "?")
		return readFetched(b, named, func(w io.Writer) error { return remote.Fetch(b.ctx, location, w) })
	}
	return problem.New(problem.Usage, "such an address cannot be read; give postgres://, mysql://, sqlite:FILE, s3:// or https://, or pipe the data in and name -")
}

// readFetched has the whole file before it reads a row, so that no reader can take a lost connection for its end.
func readFetched(b *builder, named string, fetch func(io.Writer) error) (err error) {
	if b.opts.fetched, err = extsort.TempFile(b.opts.TempDir); err != nil {
		return tempError(err)
	}
	defer b.opts.fetched.Close()
	if err := fetch(tempWriter{b.opts.fetched}); err != nil {
		return err
	}
	return readFile(b, named)
}

// readBucket reads an object or, if there is none of that name, those under it as a prefix.
func readBucket(b *builder, named string) error {
	bucket, prefix, err := remote.OpenBucket(b.ctx, b.opts.Source)
	if err != nil {
		return err
	}
	if key := prefix; key != "" && !strings.HasSuffix(key, "/") {
		if err := readFetched(b, named, func(w io.Writer) error { return bucket.Get(b.ctx, key, w) }); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		b.opts.fetched, prefix = nil, key+"/"
	}
	objects, err := bucket.List(b.ctx, prefix)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return errors.New("there is no such object, and none under it as a prefix; check the address")
	}
	var names []string
	for _, object := range objects {
		if object.Size > 0 {
			names = append(names, object.Name)
		}
	}
	if format := partsFormat(names, named, "parquet", "jsonl"); format != "" {
		return readParts(b, names, format, func(part *builder, name string) error {
			return readFetched(part, named, func(w io.Writer) error { return bucket.Get(b.ctx, prefix+name, w) })
		})
	}
	return readObjects(b, bucket, prefix, objects)
}

// readObjects reads objects as the files of a folder.
func readObjects(b *builder, bucket *remote.Bucket, prefix string, objects []remote.Object) (err error) {
	// The store's own folder is one that a folder of rows leaves out.
	if b.opts.Source, err = os.MkdirTemp("", "tranche-objects-"); err != nil {
		return tempError(err)
	}
	defer os.RemoveAll(b.opts.Source)
	if at := slices.IndexFunc(objects, func(o remote.Object) bool { return !filepath.IsLocal(o.Name) || path.Clean(o.Name) != o.Name }); at >= 0 {
		return fmt.Errorf("the object %s has a name that no file can have; rename it", quote(objects[at].Name))
	}
	group, ctx := errgroup.WithContext(b.ctx)
	group.SetLimit(downloadsAtOnce)
	for _, object := range objects {
		group.Go(func() error {
			file, err := createWithFolder(filepath.Join(b.opts.Source, object.Name))
			if err != nil {
				return tempError(err)
			}
			if err := errors.Join(bucket.Get(ctx, prefix+object.Name, tempWriter{file}), tempError(file.Close())); err != nil {
				return fmt.Errorf("%s: %w", object.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return readFolder(b)
}

func createWithFolder(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}
