package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	codes "modernc.org/sqlite/lib"

	"github.com/tranche/tranche/internal/problem"
)

const (
	databaseFile = "tranche.db"
	// SQLite's own busy handler backs off so far that a busy host starves a
	// command for seconds. Asking this often finds the gaps between its commits.
	busyRetry = 200 * time.Microsecond
	busyLimit = 5 * time.Minute
)

// IsOwnFile says whether a file of this name in a store's folder is part of the store.
func IsOwnFile(name string) bool { return strings.HasPrefix(name, databaseFile) }

// embedded is a SQLite file in WAL mode, with one connection that writes and a pool that reads.
type embedded struct {
	sqliteQuerier
	readers, writers *sql.DB
	writer           *sqliteWriter
	// writing admits one user of writer at a time. Shrinking and closing do not wait for the store's turn.
	writing chan struct{}
	locks   string
	// inUse is held, shared, for as long as the store is open.
	inUse *flock.Flock
}

func openFolder(ctx context.Context, folder string) (*Store, error) {
	folder, inUse, err := prepareFolder(folder)
	if err == nil {
		_, err = inUse.TryRLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		return nil, problem.New(problem.Store, "the store %s cannot be opened: %w; name a folder that you can write to with `--store`", folder, err)
	}
	s, err := openFile(ctx, filepath.Join(folder, databaseFile), folder)
	if err != nil {
		return nil, errors.Join(err, inUse.Close())
	}
	s.db.(*embedded).inUse = inUse
	return s, nil
}

func prepareFolder(folder string) (absolute string, inUse *flock.Flock, err error) {
	if absolute, err = filepath.Abs(folder); err != nil {
		return folder, nil, err
	}
	_, missing := os.Stat(absolute)
	if err := os.MkdirAll(filepath.Join(absolute, "locks"), 0o700); err != nil {
		return absolute, nil, err
	}
	if missing != nil {
		// Rows and answers must not be committed by accident.
		err = os.WriteFile(filepath.Join(absolute, ".gitignore"), []byte("*\n"), 0o600)
	}
	return absolute, flock.New(filepath.Join(absolute, "locks", "store")), err
}

// openFile opens one database file. With no folder it is a backup, and has no locks.
func openFile(ctx context.Context, path, folder string) (*Store, error) {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	db := &embedded{locks: filepath.Join(folder, "locks"), writing: make(chan struct{}, 1)}
	// sql.Open fails only for an unknown driver.
	db.writers, _ = sql.Open("sqlite", address.String())
	db.readers, _ = sql.Open("sqlite", address.String()+"?_pragma=busy_timeout(60000)&_pragma=query_only(1)")
	db.readers.SetMaxOpenConns(8)
	db.readers.SetMaxIdleConns(8)
	db.sqliteQuerier = sqliteQuerier{&preparingPool{pool: db.readers}}
	name := path
	if folder != "" {
		name = folder
	}
	if err := db.connect(ctx); err != nil {
		return nil, errors.Join((&Store{db: db, name: name}).explain(err), db.close())
	}
	return start(ctx, db, name, folder)
}

func (db *embedded) connect(ctx context.Context) error {
	conn, err := db.writers.Conn(ctx)
	if err != nil {
		return err
	}
	db.writer = newSQLiteWriter(conn)
	var pages int
	if err := whenFree(ctx, func() error { return conn.QueryRowContext(ctx, "PRAGMA page_count").Scan(&pages) }); err != nil {
		return err
	}
	// Without fullfsync, macOS leaves a synced commit in the drive's cache.
	pragmas := []string{"synchronous = FULL", "fullfsync = ON", "cache_size = -8000", "wal_autocheckpoint = 4000", "journal_size_limit = 67108864"}
	if pages == 0 {
		pragmas = append(pragmas, "auto_vacuum = INCREMENTAL")
	}
	for _, pragma := range append(pragmas, "journal_mode = WAL") {
		if err := db.execWhenFree(ctx, "PRAGMA "+pragma); err != nil {
			return err
		}
	}
	return nil
}

func whenFree(ctx context.Context, try func() error) error {
	for since := time.Now(); ; time.Sleep(busyRetry) {
		err := try()
		if sqliteCode(err) != codes.SQLITE_BUSY || time.Since(since) > busyLimit {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (db *embedded) execWhenFree(ctx context.Context, sql string) error {
	return whenFree(ctx, func() error {
		_, err := db.writer.exec(ctx, sql)
		return err
	})
}

func (db *embedded) holdWriter() (release func()) {
	db.writing <- struct{}{}
	return func() { <-db.writing }
}

func (db *embedded) write(ctx context.Context, work func(querier, time.Time) error) error {
	defer db.holdWriter()()
	if err := db.execWhenFree(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := work(db.writer, time.Now())
	if err == nil {
		_, err = db.writer.exec(ctx, "COMMIT")
	}
	if err != nil {
		// After some errors SQLite has rolled back already, and this one fails.
		_, _ = db.writer.exec(ctx, "ROLLBACK")
	}
	return err
}

func (db *embedded) snapshot(ctx context.Context, work func(querier) error) error {
	tx, err := db.readers.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	return work(sqliteQuerier{tx})
}

func (db *embedded) tryLock(_ context.Context, name string) (func(), error) {
	lock := flock.New(filepath.Join(db.locks, name))
	if taken, err := lock.TryLock(); !taken {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

func (db *embedded) format(ctx context.Context, q querier) (version int, err error) {
	s := session{ctx: ctx, q: q}
	// One statement, since another process may be creating the store just now.
	var hasTables bool
	s.row("SELECT user_version, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_user_version")(&version, &hasTables)
	if version == 0 && hasTables {
		return 0, errors.New("it is some other program's database")
	}
	return version, s.err
}

func (db *embedded) setFormat(ctx context.Context, q querier, version int) error {
	_, err := q.exec(ctx, fmt.Sprintf("PRAGMA user_version = %d", version))
	return err
}

func (db *embedded) types() *strings.Replacer {
	return strings.NewReplacer("ROWID", "INTEGER PRIMARY KEY", "BYTES", "BLOB")
}

func (db *embedded) verify(ctx context.Context) (faults []string, err error) {
	s := session{ctx: ctx, q: db}
	for scan := range s.rows("PRAGMA integrity_check(20)") {
		var line string
		if scan(&line); line != "ok" {
			faults = append(faults, line)
		}
	}
	return faults, s.err
}

func (db *embedded) shrink(ctx context.Context) error {
	// In steps, so that hosts can write in between.
	for free := 1; free > 0; time.Sleep(2 * busyRetry) {
		before := free
		err := db.write(ctx, func(q querier, _ time.Time) error {
			s := session{ctx: ctx, q: q}
			for range s.rows("PRAGMA incremental_vacuum(2000)") {
				continue // Each row frees a page.
			}
			s.row("PRAGMA freelist_count")(&free)
			return s.err
		})
		if err != nil || free == before {
			return err
		}
	}
	defer db.holdWriter()()
	return db.execWhenFree(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
}

// ownAlone keeps every other process out of the store, if none has it open.
func (db *embedded) ownAlone() bool {
	if db.inUse.Unlock() != nil {
		return false
	}
	alone, _ := db.inUse.TryLock()
	return alone
}

func (db *embedded) close() error {
	defer db.holdWriter()()
	err := db.readers.Close()
	if db.writer != nil {
		err = errors.Join(err, db.writer.close())
	}
	err = errors.Join(err, db.writers.Close())
	if db.inUse != nil {
		err = errors.Join(err, db.inUse.Close())
	}
	return err
}
