// Package database reads rows from a user's own Postgres, MySQL or SQLite
// database, and writes results to a table there. Stores are in package ledger.
package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/logical"
)

const connectTimeout = 20 * time.Second

// dialect is what differs between databases.
type dialect interface {
	name() string
	open(location string, writing bool) (*sql.DB, error)
	// setUp returns the statements that begin a session, and those that begin its transaction.
	setUp(writing bool) (session, transaction []string)
	quote(name string) string
	// kindOf gives the kind of a type that is named in capitals and without its sizes.
	kindOf(typeName string) string

	// declare is the reverse of kindOf.
	declare(t logical.Type, isKey bool) string
	create(table, columns string) []string
	// describe returns a query of a table's comment and, for each column, its name, its type and whether it is a key.
	describe(schema, table string) (query string, args []any)
	placeholder(position int) string
	// onConflict ends an INSERT, so that it updates these columns of a row that exists.
	onConflict(key string, columns []string) string
	limits() limits
}

type limits struct {
	// nameBytes is the longest name, and rows the most that one statement should insert.
	nameBytes, rows int
	// schemas says that a dot parts a table's name from its schema's.
	schemas bool
	// undoesDDL says that a transaction can take back a CREATE, and holdsNUL that text may have that character.
	undoesDDL, holdsNUL bool
}

// session is one connection.
type session struct {
	dialect
	pool *sql.DB
	conn *sql.Conn
}

var errMalformed = errors.New("the address cannot be read; if its password holds any of @ : / ? # %, percent-encode them, as in %40 for @")

func connect(ctx context.Context, location string, writing bool) (_ *session, err error) {
	s := &session{dialect: map[string]dialect{address.Postgres: postgres{}, address.MySQL: &mySQL{}, address.SQLite: sqlite{}}[address.Scheme(location)]}
	if s.pool, err = s.open(location, writing); err != nil {
		return nil, err
	}
	if s.conn, err = s.pool.Conn(ctx); err != nil {
		_ = s.pool.Close()
		return nil, fmt.Errorf("cannot connect: %s; check the address, the user and the password", oneLine(err))
	}
	statements, _ := s.setUp(writing)
	if err = execAll(ctx, s.conn, statements); err == nil {
		if server, ok := s.dialect.(*mySQL); ok {
			err = s.conn.QueryRowContext(ctx, "SELECT VERSION()").Scan(&server.version)
		}
	}
	if err != nil {
		s.close()
		return nil, explain(err)
	}
	return s, nil
}

func (s *session) close() {
	_ = s.conn.Close() // All that matters has been committed, or is to be undone.
	_ = s.pool.Close()
}

func (s *session) begin(ctx context.Context, writing bool) (*sql.Tx, error) {
	tx, err := s.conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: !writing})
	if err != nil {
		return nil, err
	}
	_, statements := s.setUp(writing)
	if err := execAll(ctx, tx, statements); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

// querier is a connection or a transaction.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func execAll(ctx context.Context, q querier, statements []string) error {
	for _, statement := range statements {
		if _, err := q.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) splitTable(name string) (schema, table string) {
	if schema, table, found := strings.Cut(name, "."); found && s.limits().schemas {
		return schema, table
	}
	return "", name
}

func (s *session) quoteTable(name string) string {
	schema, table := s.splitTable(name)
	if schema == "" {
		return s.quote(table)
	}
	return s.quote(schema) + "." + s.quote(table)
}

func quoteWith(mark, name string) string {
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

var typeSizes = regexp.MustCompile(`\((\d+)(?:, *(\d+))?\)`)

// typeOf reads a type's name, such as NUMERIC(10,2), or _TEXT for an array in Postgres.
func (s *session) typeOf(typeName string) (t logical.Type) {
	typeName, t.List = strings.CutPrefix(strings.ToUpper(typeName), "_")
	if t.Kind = s.kindOf(strings.TrimSpace(typeSizes.ReplaceAllString(typeName, ""))); t.Kind != logical.Decimal {
		return t
	}
	if sizes := typeSizes.FindStringSubmatch(typeName); sizes != nil {
		t.Precision, _ = strconv.Atoi(sizes[1])
		t.Scale, _ = strconv.Atoi(sizes[2])
	}
	if t.Scale > t.Precision { // Postgres alone has such scales, and negative ones.
		t.Precision, t.Scale = 0, 0
	}
	return t
}

// withSizes gives a decimal type its precision and scale, if it has them.
func withSizes(typeName string, t logical.Type) string {
	if t.Precision == 0 {
		return typeName
	}
	return fmt.Sprintf("%s(%d,%d)", typeName, t.Precision, t.Scale)
}

// explain puts the drivers' many words for a lost connection into one.
func explain(err error) error {
	_, ofNetwork := errors.AsType[*net.OpError](err)
	for _, lost := range []error{io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, mysql.ErrInvalidConn} {
		if ofNetwork || errors.Is(err, lost) {
			return fmt.Errorf("the connection was lost (%s)", oneLine(err))
		}
	}
	return err
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
