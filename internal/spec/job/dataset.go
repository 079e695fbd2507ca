package job

import (
	"crypto/sha256"
	"regexp"

	"github.com/tranche/tranche/internal/address"
)

// VersionPrefix starts the id of every dataset version.
const VersionPrefix = "dsv_"

// Dataset says where a table is and how to read it.
type Dataset struct {
	DatasetID string `json:"dataset_id,omitempty"`
	Name      string `json:"name,omitempty"`
	// Source is a file, a folder, an address, batch:ID, a dataset version's id, or "-" for standard input.
	Source         string            `json:"source"`
	Format         string            `json:"format,omitempty"`
	IdentityField  string            `json:"identity_field,omitempty"`
	SchemaOverride map[string]string `json:"schema_override,omitempty"`
	Delimiter      string            `json:"delimiter,omitempty"`
	Encoding       string            `json:"encoding,omitempty"`
	Sheet          string            `json:"sheet,omitempty"`
	HeaderRow      int               `json:"header_row,omitempty"`
	// NoHeader says that the first row is data.
	NoHeader bool `json:"no_header,omitempty"`
	// AllRows keeps the totals, units and repeated headers of a table.
	AllRows bool `json:"all_rows,omitempty"`
	// TakeHidden has a folder's hidden and git-ignored files read too.
	TakeHidden bool `json:"hidden,omitempty"`
	// Query or Table says what to read from a database.
	Query string `json:"query,omitempty"`
	Table string `json:"table,omitempty"`
	// Where is a condition that chooses rows, and Limit, unless it is 0, takes only the first of them.
	Where string `json:"where,omitempty"`
	Limit int64  `json:"limit,omitempty"`
	// Include, if set, has patterns for the only files of a folder to read. Markup says how its HTML and e-mail files are.
	Include []string `json:"include,omitempty"`
	Markup  string   `json:"markup,omitempty"`
	// GroupBy makes a row for each value of a column.
	GroupBy string `json:"group_by,omitempty"`
	// Split, unless it is 0, cuts SplitColumn or a group into pieces of so many tokens, of which SplitOverlap repeat the piece before.
	Split        int    `json:"split,omitempty"`
	SplitOverlap int    `json:"split_overlap,omitempty"`
	SplitColumn  string `json:"split_column,omitempty"`
}

// IsPath says whether the source is a file or a folder.
func (d *Dataset) IsPath() bool {
	return d.Source != "-" && !address.Is(d.Source) && d.BatchID() == "" && !d.IsVersion()
}

var versionID = regexp.MustCompile(`^` + VersionPrefix + `[0-9a-f]{32}$`)

// IsVersion says whether the source is a stored dataset version.
func (d *Dataset) IsVersion() bool { return versionID.MatchString(d.Source) }

// Column describes one column over all of a dataset's valid rows.
type Column struct {
	Name string `json:"name"`
	// Type is string, integer, number or boolean when every value but null is
	// one, and otherwise json.
	Type string `json:"type"`
	// Logical is the type that a Parquet file or a database declares, where Type does not say it.
	Logical  string `json:"logical_type,omitempty"`
	Nullable bool   `json:"nullable"`
	// Missing counts the rows that lack the key, and MissingLines has the first few.
	Missing      int64   `json:"missing,omitempty"`
	MissingLines []int64 `json:"missing_lines,omitempty"`
	// Blank counts those in which it is null, empty or only spaces, and MaxChars is the length of its longest value.
	Blank    int64 `json:"blank,omitempty"`
	MaxChars int64 `json:"max_chars,omitempty"`
	// Bytes and MaxBytes are the total and the largest size of its values as JSON.
	Bytes    int64 `json:"bytes"`
	MaxBytes int64 `json:"max_bytes"`
}

// Row is one row of a dataset version.
type Row struct {
	// Number counts rows from 1, and Line is where the row starts in its file.
	Number, Line int64
	Key          [32]byte
	// ID is the identity field's value as JSON, or nil if there is no such field.
	ID []byte
	// Data is a compact JSON object.
	Data []byte
	// Invalid says what is wrong with a bad row that was imported all the same.
	Invalid string
}

// RowTag comes before a row's content in its hash. Stores hold such keys, so it must never change.
const RowTag = "tranche/row/1\n"

// RepeatKey returns the row's key if an identical row comes before it, and
// otherwise nil. It gives each of them an answer of its own to reuse.
func (r *Row) RepeatKey() []byte {
	if r.ID != nil || r.Key == sha256.Sum256(append([]byte(RowTag), r.Data...)) {
		return nil
	}
	return r.Key[:]
}

// RowError is a fault in a dataset.
type RowError struct {
	Line    int64  `json:"line"`
	Message string `json:"message"`
}
