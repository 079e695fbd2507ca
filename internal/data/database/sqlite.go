package database

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/logical"
)

// InMemory is the address of an empty database that is gone once it is closed.
const InMemory = "sqlite::memory:"

type sqlite struct{}

func (sqlite) name() string { return "SQLite" }

func (sqlite) limits() limits {
	return limits{nameBytes: math.MaxInt, rows: 1, undoesDDL: true, holdsNUL: true}
}

func (sqlite) open(location string, writing bool) (*sql.DB, error) {
	if location == InMemory {
		return sql.Open("sqlite", ":memory:")
	}
	path, err := filepath.Abs(address.File(location))
	if err != nil {
		return nil, err
	}
	options := "_pragma=busy_timeout(60000)&_txlock=immediate"
	if writing {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	} else if info, statErr := os.Stat(path); statErr != nil || info.IsDir() {
		err = errors.New("there is no such file; check the path")
	} else {
		options = "_pragma=busy_timeout(60000)&_pragma=query_only(1)&mode=ro"
	}
	if err != nil {
		return nil, err
	}
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}).String())
}

func (sqlite) setUp(bool) (session, transaction []string) { return nil, nil }

// quote uses backticks because SQLite reads an unknown name in double quotes as text.
func (sqlite) quote(name string) string { return quoteWith("`", name) }

// sqliteKinds are tried in order against the words of a declared type, which may be any.
var sqliteKinds = [][2]string{
	{"BOOL", logical.Boolean}, {"INT", logical.Integer}, {"JSON", logical.JSON}, {"UUID", logical.UUID}, {"DECIMAL", logical.Decimal},
	{"REAL", logical.Number}, {"FLOA", logical.Number}, {"DOUB", logical.Number}, {"TIMESTAMPTZ", logical.Instant}, //nolint:misspell // SQLite goes by these four letters.
	{"TIMESTAMP", logical.Timestamp}, {"DATETIME", logical.Timestamp}, {"DATE", logical.Date}, {"TIME", logical.Time}, {"TEXT", logical.String},
}

func (sqlite) kindOf(typeName string) string {
	if at := slices.IndexFunc(sqliteKinds, func(pair [2]string) bool { return strings.Contains(typeName, pair[0]) }); at >= 0 {
		return sqliteKinds[at][1]
	}
	return ""
}

func (sqlite) declare(t logical.Type, _ bool) string {
	// Unless a type's name has TEXT in it, SQLite makes a double of whatever looks like a number.
	const exactDigits = 15
	switch {
	case t.List || t.Kind == logical.JSON:
		return "JSON_TEXT"
	case t.Kind == logical.String:
		return "TEXT"
	case t.Kind == logical.Number:
		return "REAL"
	case t.Kind == logical.Decimal && (t.Precision == 0 || t.Precision > exactDigits):
		return withSizes("DECIMAL_TEXT", t)
	}
	return withSizes(strings.ToUpper(t.Kind), t)
}

func (sqlite) create(table, columns string) []string {
	return []string{"CREATE TABLE " + table + " (/* " + mark + " */ " + columns + ")"}
}

func (sqlite) describe(_, table string) (string, []any) {
	return `SELECT s.sql, c.name, c.type, c.pk > 0 FROM sqlite_schema s, pragma_table_info(s.name) c
		WHERE s.name = ? COLLATE NOCASE AND s.type IN ('table', 'view') ORDER BY c.cid`, []any{table}
}

func (sqlite) placeholder(int) string { return "?" }

func (sqlite) onConflict(key string, columns []string) string {
	return postgres{}.onConflict(key, columns)
}

// withoutDeclaredTypes rewrites a query so that the driver leaves its dates as text. It
// would otherwise read them itself, and give those that name no zone the zone UTC.
func withoutDeclaredTypes(query string, columns int) string {
	names := make([]string, columns)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return "WITH tranche_rows (" + strings.Join(names, ", ") + ") AS (" + query + "\n) SELECT +" + strings.Join(names, ", +") + " FROM tranche_rows"
}
