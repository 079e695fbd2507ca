package database

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/logical"
)

type postgres struct{}

func (postgres) name() string { return "Postgres" }

func (postgres) limits() limits {
	return limits{nameBytes: 63, rows: 200, schemas: true, undoesDDL: true}
}

func (postgres) open(location string, _ bool) (*sql.DB, error) {
	if address.Parse(location) == nil {
		return nil, errMalformed
	}
	_, rest := address.Split(location)
	config, err := pgx.ParseConfig("postgres://" + rest)
	if err != nil {
		// The error itself repeats the address.
		return nil, fmt.Errorf("the address cannot be used: %w", cmp.Or(errors.Unwrap(err), errors.New("check its parameters")))
	}
	// This mode gives every value as text, and works through a pooler.
	config.DefaultQueryExecMode, config.ConnectTimeout = pgx.QueryExecModeExec, cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "tranche")
	config.RuntimeParams["client_encoding"] = "UTF8"
	return stdlib.OpenDB(*config), nil
}

func (postgres) setUp(writing bool) (session, transaction []string) {
	if writing {
		return nil, nil
	}
	// A synchronized scan starts wherever the last one stopped, which would move a limit's rows.
	return nil, []string{`SELECT set_config('datestyle', 'ISO', true), set_config('intervalstyle', 'iso_8601', true),
		set_config('extra_float_digits', '3', true), set_config('synchronize_seqscans', 'off', true)`}
}

func (postgres) quote(name string) string { return quoteWith(`"`, name) }

var postgresKinds = map[string]string{
	"INT2": logical.Integer, "INT4": logical.Integer, "INT8": logical.Integer, "OID": logical.Integer,
	"FLOAT4": logical.Number, "FLOAT8": logical.Number, "NUMERIC": logical.Decimal, "BOOL": logical.Boolean,
	"JSON": logical.JSON, "JSONB": logical.JSON, "UUID": logical.UUID,
	"DATE": logical.Date, "TIME": logical.Time, "TIMESTAMP": logical.Timestamp, "TIMESTAMPTZ": logical.Instant,
}

func (postgres) kindOf(typeName string) string {
	return cmp.Or(postgresKinds[typeName], logical.String)
}

var postgresTypes = map[string]string{
	logical.String: "text", logical.Integer: "int8", logical.Number: "float8", logical.Boolean: "bool", logical.JSON: "jsonb", logical.Decimal: "numeric",
}

func (postgres) declare(t logical.Type, _ bool) string {
	name := withSizes(cmp.Or(postgresTypes[t.Kind], t.Kind), t)
	if t.List {
		return "_" + name
	}
	return name
}

func (postgres) create(table, columns string) []string {
	return []string{"CREATE TABLE " + table + " (" + columns + ")", "COMMENT ON TABLE " + table + " IS '" + mark + "'"}
}

func (p postgres) describe(schema, table string) (string, []any) {
	if table = p.quote(table); schema != "" {
		table = p.quote(schema) + "." + table
	}
	return `SELECT COALESCE(obj_description(attrelid, 'pg_class'), ''), attname, typname || COALESCE(substring(format_type(atttypid, atttypmod) FROM '[(].*[)]'), ''),
		EXISTS (SELECT 1 FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey))
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, []any{table}
}

func (postgres) placeholder(position int) string { return "$" + strconv.Itoa(position) }

func (postgres) onConflict(key string, columns []string) string {
	sets := make([]string, len(columns))
	for i, column := range columns {
		sets[i] = column + " = excluded." + column
	}
	return " ON CONFLICT (" + key + ") DO UPDATE SET " + strings.Join(sets, ", ")
}
