package cli

import (
	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control/exports"
)

// registerExport adds the flags that shape results, which run and export share.
func registerExport(flags *pflag.FlagSet, o *exports.Options) {
	flags.StringVar(&o.Format, "format", "", "write the results as `FORMAT`: jsonl, csv, xlsx, parquet or parquet-ready (default: by the file's name)")
	flags.StringSliceVar(&o.Columns, "columns", nil, "write only these `COLUMNS`, in this order, as in 'id,output_*'")
	flags.StringVar(&o.Table, "output-table", "", "make or update this `TABLE`, where the results go to a database")
	flags.StringVar(&o.Explode, "explode", "", "write a line for each element of the answer's list `FIELD`")
}
