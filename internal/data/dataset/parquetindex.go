package dataset

import (
	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"
)

// rangeIndex is an index of evenly spaced numbers, of which pandas saves only the start and the step.
type rangeIndex struct {
	name        string
	start, step int64
}

// rangeIndexOf returns nil for an index with no name, which merely counts the rows.
func rangeIndexOf(file *parquet.File) *rangeIndex {
	described, _ := file.Lookup("pandas")
	index := gjson.Get(described, `index_columns.#(kind=="range")`)
	found := &rangeIndex{index.Get("name").Str, index.Get("start").Int(), index.Get("step").Int()}
	if found.name == "" || found.step == 0 || file.Root().Column(found.name) != nil {
		return nil
	}
	// A program may have changed the rows and kept the footer.
	if beyond := found.start + file.NumRows()*found.step - index.Get("stop").Int(); beyond/found.step != 0 || beyond != 0 && beyond < 0 != (found.step < 0) {
		return nil
	}
	return found
}
