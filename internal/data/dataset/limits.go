package dataset

import (
	"fmt"
	"io"
)

const (
	maxRowBytes = 16 << 20
	maxColumns  = 16384
	maxDepth    = 100
	// maxSalvage is how many characters of a bad cell or line are kept.
	maxSalvage = 1 << 20
	// Compressed data may unpack to freeExpansion bytes, or to maxExpansion
	// times its size if that is more. Real tables stay well under 100 times.
	freeExpansion = 32 << 20
	maxExpansion  = 200
	// The same for the rows of a format that stores a repeated value once.
	freeRepetition = 256 << 20
	maxRepetition  = 1000
)

func errRowTooLong(line int64) error {
	return errorAt(line, "the row is over the limit of 16 MiB; shorten or split it")
}

func errTooManyColumns(line int64) error {
	return errorAt(line, "the table is over the limit of 16,384 columns; keep only those you need")
}

func errTooDeep(line int64) error {
	return errorAt(line, "the JSON is nested over the limit of %d levels deep; flatten it", maxDepth)
}

// checkExpansion refuses a decompression bomb.
func checkExpansion(packed, unpacked int64, remedy string) error {
	if unpacked > max(freeExpansion, packed*maxExpansion) {
		return fmt.Errorf("it expands over the limit of %d times its compressed size; if it is really that large, %s", maxExpansion, remedy)
	}
	return nil
}

// checkRepetition refuses a small file whose rows, spelled out, would fill a disk.
func checkRepetition(fileSize int64, rowBytes float64) error {
	if rowBytes > float64(max(freeRepetition, fileSize*maxRepetition)) {
		return fmt.Errorf("its rows expand over the limit of %d times the file's size; if they are really that large, save them as CSV or JSONL", maxRepetition)
	}
	return nil
}

// countingReader counts the bytes that pass through it.
type countingReader struct {
	io.Reader
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}

// tooDeep reports whether JSON text, valid or not, nests beyond the limit.
func tooDeep(json string) bool {
	depth, inString := 0, false
	for at := 0; at < len(json); at++ {
		switch c := json[at]; {
		case c == '\\':
			at++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			if depth++; depth > maxDepth {
				return true
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return false
}
