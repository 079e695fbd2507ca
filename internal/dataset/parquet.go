package dataset

import "errors"

func readParquet(*builder, *source) error {
	return errors.New("parquet cannot be read yet; save it as CSV")
}
