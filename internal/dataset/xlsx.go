package dataset

import "errors"

func readXLSX(*builder, *source) error { return errors.New("xlsx cannot be read yet; save it as CSV") }
