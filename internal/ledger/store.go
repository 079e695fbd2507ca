// Package ledger is the durable record of datasets, batches, items and calls.
// It holds all of tranche's SQL, in one text for SQLite and Postgres.
//
// Write transactions run one at a time, over all processes. The writes of
// running items share them: see Journal.
package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/wait"
)

// Store is an open ledger. It is safe for concurrent use.
type Store struct {
	db     database
	name   string
	folder string
	// turn admits one of this process's write transactions at a time.
	turn   chan struct{}
	writer *writer
}

// IsPostgres says whether a store's location is a database's URL rather than a folder.
func IsPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Exists says whether Open would find a store rather than create one. Any fault but absence is left for Open to name.
func Exists(location string) bool {
	_, err := os.Stat(filepath.Join(location, databaseFile))
	return strings.Contains(location, "://") || !errors.Is(err, os.ErrNotExist)
}

// Open opens the store in a folder or at a postgres:// URL, creating it or
// bringing its format up to date as needed.
func Open(ctx context.Context, location string) (*Store, error) {
	if IsPostgres(location) {
		return openPostgres(ctx, location)
	}
	if scheme, _, isURL := strings.Cut(location, "://"); isURL {
		return nil, problem.New(problem.Usage, "a store is a folder or a postgres:// URL, not a %s:// one", scheme)
	}
	return openFolder(ctx, location)
}

func start(ctx context.Context, db database, name, folder string) (*Store, error) {
	s := &Store{db: db, name: name, folder: folder, turn: make(chan struct{}, 1)}
	if err := s.migrate(ctx, migrations()); err != nil {
		return nil, errors.Join(err, db.close())
	}
	s.writer = startWriter(s)
	return s, nil
}

// Close releases the store. Writes that are still waiting fail.
func (s *Store) Close() error {
	s.writer.stop()
	return s.explain(s.db.close())
}

// Name is the store's location, without any password.
func (s *Store) Name() string { return s.name }

// Folder is the embedded store's folder, or "" for Postgres.
func (s *Store) Folder() string { return s.folder }

// IsCluster says whether workers on any machine may share the store, as they may one on Postgres.
func (s *Store) IsCluster() bool { return s.Pool() != nil }

// WorkLock is the file in a WorkFolder that a worker of a cluster locks while it uses the folder.
const WorkLock = "lock"

// WorkFolder is where this machine keeps a batch's snapshots and copies.
func (s *Store) WorkFolder(b *Batch) string {
	return filepath.Join(cmp.Or(s.folder, cacheFolder()), "work", b.UID)
}

// cacheFolder holds what a machine of a cluster keeps for itself.
func cacheFolder() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "tranche")
}

// explain gives a database's error a code and says what to do about it.
func (s *Store) explain(err error) error {
	if err == nil || problem.CodeOf(err) != "" || errors.Is(err, context.Canceled) {
		return err
	}
	return problem.New(problem.Store, "the store %s could not be read or written: %w%s", s.name, err, s.db.advice(err))
}

// NewUID returns 16 random hexadecimal digits.
func NewUID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}

// rowBits of a packed id hold a row's number; the rest hold its dataset's or batch's.
const (
	rowBits = 36
	lastRow = 1<<rowBits - 1
)

func pack(owner, row int64) int64 { return owner<<rowBits | row }

func unpack(id int64) (owner, row int64) { return id >> rowBits, id & lastRow }

// lock waits for a named lock.
func (s *Store) lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		if unlock, err = s.db.tryLock(ctx, name); unlock != nil || err != nil {
			return unlock, s.explain(err)
		}
		if !wait.For(ctx, 20*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// Exclusively runs work while no other process runs any of the same name.
func (s *Store) Exclusively(ctx context.Context, name string, work func() error) error {
	unlock, err := s.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return s.Explain(work())
}
