package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
)

// PostgresServer is a private server that listens only on a socket in its own folder.
type PostgresServer struct {
	// Folder holds its data and its socket, .s.PGSQL.5432.
	Folder    string
	programs  string
	databases atomic.Int64
}

// Postgres starts a server that ends with the test. That takes a second or two, so subtests should share one.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	initdb, err := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); err != nil && len(debian) > 0 {
		initdb, err = debian[len(debian)-1], nil
	}
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	if err != nil {
		Lacks(t, "needs Postgres's initdb on PATH")
	}
	// A test's own folder is closed to other users, and too long a path for a socket.
	folder, err := os.MkdirTemp("", "tranche-pg-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	s := &PostgresServer{Folder: folder, programs: filepath.Dir(initdb)}
	s.run(t, "initdb", "-U", "tranche", "-A", "trust", "-E", "UTF8", "--no-sync")
	s.control(t, "start")
	t.Cleanup(func() { s.run(t, "pg_ctl", "stop", "-m", "immediate") })
	return s
}

func (s *PostgresServer) run(t testing.TB, program string, args ...string) {
	t.Helper()
	command := exec.Command(filepath.Join(s.programs, program), append([]string{"-D", s.Folder}, args...)...)
	command.Dir = s.Folder
	Unprivileged(t, command, s.Folder)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func (s *PostgresServer) control(t testing.TB, args ...string) {
	t.Helper()
	s.run(t, "pg_ctl", append(args, "-w", "-l", filepath.Join(s.Folder, "log"), "-o", "-k "+s.Folder+" -c listen_addresses='' -c max_connections=300")...)
}

// Crash ends the server without a checkpoint, and starts it again.
func (s *PostgresServer) Crash(t testing.TB) {
	t.Helper()
	s.control(t, "restart", "-m", "immediate")
}

// NewDatabase returns the URL of an empty database.
func (s *PostgresServer) NewDatabase(t testing.TB) string {
	t.Helper()
	url := func(name string) string { return "postgres://tranche@/" + name + "?host=" + s.Folder }
	ctx, name := context.Background(), fmt.Sprint("store", s.databases.Add(1))
	conn, err := pgx.Connect(ctx, url("postgres"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return url(name)
}
