//go:build linux

package e2e

import (
	"database/sql"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/tranche/tranche/internal/dev/testenv"
)

const databasePassword = "pa55word-of-the-test"

// database is one that a user owns, with the address that tranche is given.
type database struct {
	*user
	*sql.DB
	address string
	// quote is put around a name.
	quote string
}

func (u *user) connect(driver, source, address, quote string) *database {
	db, err := sql.Open(driver, source)
	u.must(err)
	u.Cleanup(func() { _ = db.Close() })
	return &database{u, db, address, quote}
}

func (u *user) postgres() *database {
	source := testenv.Postgres(u).NewDatabase(u)
	return u.connect("pgx", source, strings.Replace(source, "tranche@", "tranche:"+databasePassword+"@", 1), `"`)
}

func eachDatabase(t *testing.T, test func(*database)) {
	t.Parallel()
	for name, open := range map[string]func(*user) *database{
		"sqlite":   func(u *user) *database { return u.connect("sqlite", u.path("app.db"), "sqlite:app.db", `"`) },
		"postgres": (*user).postgres,
		"mariadb": func(u *user) *database {
			socket := testenv.MariaDB(u)
			u.connect("mysql", "unix("+socket+")/", "", "").do("CREATE DATABASE app")
			return u.connect("mysql", "unix("+socket+")/app", "mysql://ann:"+databasePassword+"@localhost/app?socket="+socket, "`")
		},
	} {
		t.Run(name, func(t *testing.T) { test(open(begin(t))) })
	}
}

func (d *database) do(statements ...string) {
	d.Helper()
	for _, statement := range statements {
		_, err := d.Exec(statement)
		d.must(err)
	}
}

// column lists the values of a query's one column.
func (d *database) column(query string) (values []string) {
	d.Helper()
	rows, err := d.Query(query)
	d.must(err)
	defer rows.Close()
	for rows.Next() {
		var value sql.NullString
		d.must(rows.Scan(&value))
		values = append(values, value.String)
	}
	return values
}

func TestANightlyJobFromATableIntoATable(t *testing.T) {
	eachDatabase(t, func(d *database) {
		const name = "labels; drop table tickets"
		labels := d.quote + name + d.quote
		d.do("CREATE TABLE tickets (id integer, text varchar(99), day date, amount decimal(10, 2))",
			`INSERT INTO tickets VALUES (1, 'it''s é😀', '2026-01-31', 1.50), (2, 'b', NULL, 20.25), (3, 'bad', '2026-03-01', NULL)`)
		line := []string{"run", d.address, "--table", "tickets", "--id-field", "id", "-p", "%{text}", "--schema", "label", "-o", d.address, "--output-table", name}
		d.provider.spoil(reply{Text: "no JSON"}, "bad")
		said := d.run(1, line...).stderr.String()
		equal(d.user, "the labels", d.column("SELECT output_label FROM "+labels+" ORDER BY id"), []string{"it's é😀", "b", ""})
		equal(d.user, "the typed columns", d.column("SELECT id FROM "+labels+" WHERE day < '2026-02-01' AND amount < 3"), []string{"1"})
		d.sent(2 + 3)

		// The same rows in another order are the same batch.
		d.do("DELETE FROM tickets WHERE id = 1", `INSERT INTO tickets VALUES (1, 'it''s é😀', '2026-01-31', 1.50)`)
		d.run(1, line...).says("nothing was sent")

		d.do("UPDATE tickets SET text = 'b2' WHERE id = 2", "INSERT INTO tickets VALUES (4, 'd', NULL, NULL)")
		d.run(3, append(line, "--budget", "1tokens")...)
		equal(d.user, "an answer whose row is unfinished", d.column("SELECT output_label FROM "+labels+" WHERE id = 2"), []string{"b"})
		equal(d.user, "what a quiet night says", d.run(0, append(line, "--budget", "90000tokens", "--allow-failures", "1", "--quiet")...).stderr.String(), "")
		equal(d.user, "the labels", d.column("SELECT output_label FROM "+labels+" ORDER BY id"), []string{"it's é😀", "b2", "", "d"})
		d.sent(2 + 3 + 2)

		d.run(2, append(line, "--output-table", "tickets")...).says("tickets")
		d.start("run", d.address, "--query", "DELETE FROM tickets RETURNING id, text", "-p", "{text}").wait(2)
		equal(d.user, "the tickets", d.column("SELECT COUNT(*) FROM tickets"), []string{"4"})
		for _, path := range d.glob(".tranche/*.db*") {
			said += d.read(path)
		}
		equal(d.user, "whether the password was said or stored", strings.Contains(said, databasePassword), false)
		d.run(0, "run", d.address, "--query", "SELECT id, text FROM tickets WHERE id > 9", "-p", "{text}").says("no rows")
	})
}

func TestTypesSurviveFromPostgresThroughParquetAndBack(t *testing.T) {
	d := begin(t).postgres()
	d.do(`CREATE TABLE t AS SELECT 1 AS id, 'a' AS text, timestamptz '2026-03-29 01:30:00.123456+02' AS at, timestamp '2026-01-02 03:04:05' AS local, date '1999-12-31' AS day,
		'12345678901234567890.10'::numeric(30, 2) AS big, array['x', null, 'y,z'] AS tags, true AS flag, jsonb '{"a": [1]}' AS doc`)
	d.run(0, "run", d.address, "--table", "t", "-p", "{text}", "-o", "t.parquet", "--columns", "id,text,at,local,day,big,tags,flag,doc")
	d.run(0, "run", "t.parquet", "--id-field", "id", "-p", "{text}", "-o", d.address, "--output-table", "back")
	const shown = "SELECT concat_ws('|', at, local, day, big, tags, flag, doc::jsonb, pg_typeof(at), pg_typeof(local), pg_typeof(day), pg_typeof(big), pg_typeof(tags)) FROM "
	equal(d.user, "the row", d.column(shown+"back"), d.column(shown+"t"))
}

func TestADroppedConnectionLeavesNoHalfVersion(t *testing.T) {
	d := begin(t).postgres()
	d.run(2, "import", d.address, "--query", "SELECT n, CASE WHEN n = 5000 THEN pg_terminate_backend(pg_backend_pid()) END AS ended FROM generate_series(1, 9000) n").says("connection")
	d.json(0, "datasets").has(fields{"#": 0})
}

func TestTextAmongNumbersReachesATableAsItIs(t *testing.T) {
	u := begin(t)
	d := u.connect("sqlite", u.path("app.db"), "sqlite:app.db", "`")
	d.do("CREATE TABLE t (id integer, qty integer)", "INSERT INTO t VALUES (1, 5), (2, 'n/a')")
	u.run(0, "run", d.address, "--table", "t", "--id-field", "id", "-p", "{id}", "-o", d.address, "--output-table", "o")
	equal(u, "the column", d.column("SELECT qty FROM o ORDER BY id"), []string{"5", "n/a"})
}
