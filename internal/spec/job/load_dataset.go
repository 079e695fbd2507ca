package job

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/text"
)

// LoadDataset reads a dataset file, and makes its source absolute.
func LoadDataset(path string) (*Dataset, error) {
	data, dir, err := readWithFolder(path)
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, err)
	}
	doc, err := document.Parse(path, data)
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, err)
	}
	var d Dataset
	if err = doc.Decode(&d, document.Options{Unknown: allowSchemaLink}); err == nil {
		err = d.Validate()
	}
	if err == nil && d.Source == "" {
		err = document.Faultf("source", "is missing; name the file or folder that holds the rows")
	}
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, doc.Locate(err))
	}
	d.resolvePath(dir)
	return &d, nil
}

func (d *Dataset) resolvePath(dir string) {
	if scheme, file := address.Split(d.Source); scheme == address.SQLite {
		d.Source = scheme + ":" + document.Resolve(dir, file)
	} else if d.IsPath() {
		d.Source = document.Resolve(dir, d.Source)
	}
}

// namesTable matches a source field whose value is a table's file name.
var namesTable = regexp.MustCompile(`(?im)\bsource['"]?\s*:[^,\n]*\.(csv|tsv|jsonl?|ndjson|xlsx|parquet)(\.gz)?\b`)

// IsDatasetFile tells a file that describes a dataset from one that holds rows.
// It also says yes to one with a slip in it, which LoadDataset can then explain.
func IsDatasetFile(path string) bool {
	if !mayBeDocument(path) {
		return false
	}
	content, err := document.ReadText(path)
	if err != nil || strings.HasPrefix(strings.TrimSpace(content), "[") {
		return false
	}
	doc, err := document.Parse(path, []byte(content))
	if err != nil {
		// JSON Lines under a .json name do not parse either, but name many sources or none.
		return len(namesTable.FindAllStringIndex(content, 2)) == 1
	}
	var names []string
	for _, field := range document.Fields(reflect.TypeFor[Dataset]()) {
		names = append(names, field.Name)
	}
	fitting, telling := 0, false
	for _, member := range doc.Root.Children {
		nearest := text.Nearest(member.Key, names)
		if nearest != "" {
			fitting++
		}
		if member.Key == "source" && namesTable.MatchString("source: "+member.Text) {
			return true
		}
		telling = telling || member.Kind != document.List && (nearest == "source" || nearest == "identity_field" || member.Key == "dataset_id")
	}
	return telling && 2*fitting > len(doc.Root.Children)
}
