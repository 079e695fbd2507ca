package datasets

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/spec/job"
)

// describeAddress returns what is stored of an address, which is never a secret, and a name for its rows.
func describeAddress(d job.Dataset) (source, name string) {
	source = address.Printable(d.Source)
	if file := address.File(source); file != "" {
		if absolute, err := filepath.Abs(file); err == nil {
			source = address.SQLite + ":" + absolute
		}
	}
	place, _, _ := strings.Cut(source, "?")
	if name = path.Base(filepath.ToSlash(place)); d.Query != "" {
		name += " query"
	}
	return source, cmp.Or(d.Name, d.Table, name)
}
