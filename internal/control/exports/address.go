package exports

import (
	"context"
	"errors"
	"fmt"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// isAddressed says whether results are meant for something other than a file.
func isAddressed(path string, o Options) bool { return address.Is(path) || o.Table != "" }

func errUnwritable(path string, o Options) error {
	if o.Table != "" {
		return problem.New(problem.Usage, "`--output-table` names a table in a database; write the results to postgres://, mysql:// or sqlite:FILE")
	}
	return problem.New(problem.Usage, "results cannot be written to %s; name a file, s3://, postgres://, mysql:// or sqlite:FILE", address.Printable(path))
}

func (s *Service) checkAddress(ctx context.Context, d *ledger.Dataset, p *pipeline.Pipeline, location string, o Options) error {
	switch {
	case address.IsDatabase(location):
		return s.checkTable(ctx, d, p, location, o)
	case address.Scheme(location) == address.S3 && o.Table == "":
		return s.checkObject(ctx, d, p, location, o)
	}
	return errUnwritable(location, o)
}

func (s *Service) exportToAddress(ctx context.Context, id, location string, o Options, keepComplete bool) (*Exported, error) {
	switch {
	case address.IsDatabase(location):
		return s.exportTable(ctx, id, location, o)
	case address.Scheme(location) == address.S3 && o.Table == "":
		return s.exportObject(ctx, id, location, o, keepComplete)
	}
	return nil, errUnwritable(location, o)
}

func writeError(location string, err error) error {
	if err == nil || problem.CodeOf(err) != "" || errors.Is(err, context.Canceled) {
		return err
	}
	return problem.New(problem.Output, "cannot write to %s: %w", address.Printable(location), err)
}

func (e *Exported) warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}
