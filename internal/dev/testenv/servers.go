package testenv

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"
)

// serve starts a server for the length of the test, and returns what matches ready in its log.
func serve(t testing.TB, ready *regexp.Regexp, prepare func(*exec.Cmd), program string, args ...string) (said string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	server := exec.CommandContext(ctx, program, args...)
	prepare(server)
	log, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	stop = sync.OnceFunc(func() {
		cancel()
		_ = server.Wait() // It reports only that it was killed.
	})
	t.Cleanup(stop)
	if err != nil {
		t.Fatalf("cannot start %s: %v", program, err)
	}
	defer time.AfterFunc(time.Minute, cancel).Stop()
	for lines := bufio.NewScanner(log); lines.Scan(); said += lines.Text() + "\n" {
		if found := ready.FindString(lines.Text()); found != "" {
			go io.Copy(io.Discard, log) //nolint:errcheck // A full pipe would block the server.
			return found, stop
		}
	}
	t.Fatalf("%s did not start:\n%s", program, said)
	return "", nil
}

// MariaDB starts a private server that takes any user, and returns the path of its socket.
func MariaDB(t testing.TB) (socket string) {
	t.Helper()
	program := Program(t, "mariadbd")
	// A test's own folder is closed to other users, and too long a path for a socket.
	folder, err := os.MkdirTemp("", "tranche-maria-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	socket = filepath.Join(folder, "socket")
	serve(t, regexp.MustCompile("ready for connections"), func(server *exec.Cmd) { Unprivileged(t, server, folder) }, program,
		"--no-defaults", "--datadir="+folder, "--socket="+socket, "--skip-networking", "--skip-grant-tables", "--innodb-log-file-size=8M", "--character-set-server=utf8mb4")
	return socket
}

// S3 serves each folder inside a folder as a bucket, and returns the variables that lead to it.
func S3(t testing.TB, folder string) (env []string) {
	t.Helper()
	const key, secret = "test-key", "test-secret-4711"
	origin, _ := serve(t, regexp.MustCompile(`http://127\.0\.0\.1:\d+`), func(server *exec.Cmd) { server.Env = []string{"HOME=" + t.TempDir()} }, Program(t, "rclone"),
		"serve", "s3", "--addr", "127.0.0.1:0", "--auth-key", key+","+secret, "--dir-cache-time", "0s", folder)
	return []string{"AWS_ENDPOINT_URL=" + origin, "AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_EC2_METADATA_DISABLED=true"}
}
