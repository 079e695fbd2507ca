package dataset

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tranche/tranche/internal/data/extract"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// documents reads those files of a folder whose text has to be extracted.
type documents struct {
	extract.Reader
	// These list files for the warnings.
	unreadable, asSource fileList
	firstCause           string
}

// document returns the fields of a document's row, from its text on, or nil for any other file.
func (r *folderReader) document(name string, src *source) (record.Record, error) {
	format, opts := extract.FormatOf(name, src.head), r.b.opts
	if format.IsMarkup() && opts.Markup == "" && opts.MayEdit {
		r.documents.asSource.note(name, false)
		return nil, nil
	}
	if format == "" || format.IsMarkup() && opts.Markup == job.MarkupSource {
		return nil, nil
	}
	file, err := src.whole()
	if err != nil {
		return nil, err
	}
	content, err := r.documents.Text(r.b.ctx, format, file)
	fields := record.Record{{Name: "text", Value: record.String(content)}, {Name: job.FormatColumn, Value: record.String(string(format))}}
	if len(fields[0].Value) > maxRowBytes-64<<10 {
		err = extract.Unreadable("too large: its text is over the limit of 16 MiB for a row; divide the file")
	}
	cause, own := errors.AsType[extract.Unreadable](err)
	if !own {
		return fields, err
	}
	if d := &r.documents; !strings.HasPrefix(string(cause), job.Scanned) {
		if d.unreadable.note(name, false); d.firstCause == "" {
			d.firstCause = string(cause)
		}
	}
	fields[0].Value = record.Null
	return append(fields, record.Field{Name: job.UnreadableColumn, Value: record.String(string(cause))}), nil
}

// declareForWhere lets a condition name the columns that only documents have. Otherwise they come with the first document.
func declareForWhere(b *builder) error {
	if b.chooser.condition == nil {
		return nil
	}
	return b.inherit(nil, slices.DeleteFunc([]string{job.FormatColumn, job.UnreadableColumn}, func(name string) bool {
		return !slices.Contains(b.chooser.condition.Uses(), name)
	})...)
}

func (d *documents) warn(b *builder) {
	if d.unreadable.files > 0 {
		b.warn("%v cannot be read, and will fail at a step that uses {text}. The first is %s", d.unreadable, d.firstCause)
	}
	if d.asSource.files > 0 {
		b.warn("{text} keeps the markup of %v, since this job can change files; pass `--markup text` for their text alone", d.asSource)
	}
}

// isIncluded matches a pattern that has no slash against the file's name, and any other against its path. Letter case does not count.
func isIncluded(patterns []string, name string) bool {
	name = strings.ToLower(name)
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		if pattern = strings.TrimPrefix(strings.ToLower(pattern), "./"); !strings.Contains(pattern, "/") {
			return doublestar.MatchUnvalidated(pattern, path.Base(name))
		}
		if strings.HasSuffix(pattern, "/") {
			pattern += "**"
		}
		return doublestar.MatchUnvalidated(pattern, name)
	})
}
