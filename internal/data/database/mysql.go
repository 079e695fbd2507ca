package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/logical"
)

// mySQL is also MariaDB.
type mySQL struct{ version string }

func (m *mySQL) isMariaDB() bool { return strings.Contains(m.version, "MariaDB") }

func (m *mySQL) name() string {
	if m.isMariaDB() {
		return "MariaDB"
	}
	return "MySQL"
}

func (*mySQL) limits() limits { return limits{nameBytes: 64, rows: 200, schemas: true, holdsNUL: true} }

// tlsModes gives the driver's word for each way that clients have of asking for TLS.
var tlsModes = map[string]string{
	"disabled": "false", "disable": "false", "false": "false", "preferred": "preferred", "prefer": "preferred",
	"required": "skip-verify", "require": "skip-verify", "skip-verify": "skip-verify",
	"verify_ca": "true", "verify_identity": "true", "verify-full": "true", "true": "true",
}

func (*mySQL) open(location string, _ bool) (*sql.DB, error) {
	parsed := address.Parse(location)
	if parsed == nil {
		return nil, errMalformed
	}
	config := mysql.NewConfig()
	password, _ := parsed.User.Password()
	config.User, config.Passwd, config.DBName = parsed.User.Username(), cmp.Or(password, os.Getenv("MYSQL_PWD")), strings.TrimPrefix(parsed.Path, "/")
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(parsed.Hostname(), "localhost"), cmp.Or(parsed.Port(), "3306"))
	config.Timeout, config.TLSConfig, config.Logger = connectTimeout, "preferred", &mysql.NopLogger{}
	// The driver has parameters that let a server read local files, so only these are passed on.
	for name, values := range parsed.Query() {
		switch value := values[0]; strings.ReplaceAll(name, "_", "-") {
		case "user":
			config.User = value
		case "password":
			config.Passwd = value
		case "socket", "unix-socket":
			config.Net, config.Addr = "unix", value
		case "ssl-mode", "sslmode", "tls":
			if config.TLSConfig = tlsModes[strings.ToLower(value)]; config.TLSConfig == "" {
				return nil, fmt.Errorf("%s must be disabled, preferred, required or verify_identity", name)
			}
		case "ssl-ca":
			roots := x509.NewCertPool()
			if pem, err := os.ReadFile(value); err != nil || !roots.AppendCertsFromPEM(pem) {
				return nil, fmt.Errorf("ssl-ca names %s, which is not a readable file of certificates", value)
			}
			config.TLS = &tls.Config{RootCAs: roots}
		case "charset": // Text is always read as UTF-8.
		default:
			return nil, fmt.Errorf("the address has the unknown parameter %q; it may have socket, ssl-mode and ssl-ca", name)
		}
	}
	// A TINYINT(1) may hold any small number, which the driver would turn into true.
	if err := config.Apply(mysql.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (*mySQL) setUp(writing bool) (session, transaction []string) {
	if writing {
		// Otherwise a value that does not fit is cut without a word.
		return []string{"SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"}, nil
	}
	// DROP and its like would end the transaction, and then run.
	return []string{"SET SESSION TRANSACTION READ ONLY"}, nil
}

func (*mySQL) quote(name string) string { return quoteWith("`", name) }

var mySQLKinds = map[string]string{
	"TINYINT": logical.Integer, "SMALLINT": logical.Integer, "MEDIUMINT": logical.Integer, "INT": logical.Integer, "BIGINT": logical.Integer,
	"YEAR": logical.Integer, "BIT": logical.Integer, "FLOAT": logical.Number, "DOUBLE": logical.Number, "DECIMAL": logical.Decimal, "JSON": logical.JSON,
	"DATE": logical.Date, "TIME": logical.Time, "DATETIME": logical.Timestamp, "TIMESTAMP": logical.Timestamp,
}

func (*mySQL) kindOf(typeName string) string {
	return cmp.Or(mySQLKinds[strings.TrimPrefix(typeName, "UNSIGNED ")], logical.String)
}

var mySQLTypes = map[string]string{
	logical.String: "MEDIUMTEXT", logical.Integer: "BIGINT", logical.Number: "DOUBLE", logical.Boolean: "TINYINT(1)", logical.JSON: "JSON", logical.UUID: "CHAR(36)",
	logical.Date: "DATE", logical.Time: "TIME(6)", logical.Timestamp: "DATETIME(6)", logical.Instant: "DATETIME(6)",
}

func (m *mySQL) declare(t logical.Type, isKey bool) string {
	// The usual collations would take "a", "A" and "a " for one key.
	switch {
	case t.List:
		return "JSON"
	case isKey && t.Kind == logical.String && m.isMariaDB():
		return "VARCHAR(768) COLLATE utf8mb4_nopad_bin"
	case isKey && t.Kind == logical.String:
		return "VARCHAR(768) COLLATE utf8mb4_0900_bin"
	case t.Kind != logical.Decimal:
		return mySQLTypes[t.Kind]
	case t.Precision == 0:
		return "DECIMAL(65,30)"
	case t.Precision > 65 || t.Scale > 30:
		return mySQLTypes[logical.String]
	}
	return withSizes("DECIMAL", t)
}

func (*mySQL) create(table, columns string) []string {
	return []string{"CREATE TABLE " + table + " (" + columns + ") ENGINE = InnoDB CHARACTER SET utf8mb4 COMMENT '" + mark + "'"}
}

func (*mySQL) describe(schema, table string) (string, []any) {
	// MariaDB keeps JSON as LONGTEXT, which declare uses for nothing else.
	const where = "table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?"
	return `SELECT (SELECT table_comment FROM information_schema.tables WHERE ` + where + `), column_name, REPLACE(column_type, 'longtext', 'json'), column_key = 'PRI'
		FROM information_schema.columns WHERE ` + where + ` ORDER BY ordinal_position`, []any{schema, table, schema, table}
}

func (*mySQL) placeholder(int) string { return "?" }

func (*mySQL) onConflict(_ string, columns []string) string {
	sets := make([]string, len(columns))
	for i, column := range columns {
		sets[i] = column + " = VALUES(" + column + ")"
	}
	return " ON DUPLICATE KEY UPDATE " + strings.Join(sets, ", ")
}
