package process

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func runEnclosed(t *testing.T, enclose enclosure, s Sandbox, script string) (string, error) {
	t.Helper()
	if err := try(enclose); err != nil {
		testenv.Lacks(t, "needs this kind of sandbox: "+err.Error())
	}
	cmd, err := command(Command{Args: []string{testenv.Program(t, "bash"), "-c", script}, Env: BareEnv(nil)})
	must(t, err)
	cleanUp, err := enclose(cmd, s.layOut(cmd))
	if err != nil {
		return "", err
	}
	defer cleanUp()
	output := NewExcerpt(10000)
	_, err = supervise(t.Context(), cmd, strings.NewReader(""), output, nil)
	return output.String(), err
}

func TestSandboxConfines(t *testing.T) {
	for name, enclose := range map[string]enclosure{"bubblewrap": bubblewrap, "landlock": landlocked} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			workspace, outside := filepath.Join(top, "space"), filepath.Join(top, "outside")
			write(t, outside, "forbidden")
			write(t, filepath.Join(workspace, "inside"), "visible")
			must(t, os.Symlink(outside, filepath.Join(workspace, "link")))
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			defer listener.Close()

			got, err := runEnclosed(t, enclose, Sandbox{Writable: workspace}, fmt.Sprintf(`exec 2>/dev/null
				cat inside ../outside link; chmod 600 ../outside; echo x >> ../outside
				touch made "$HOME/a" "$TMPDIR/b" && echo " wrote"
				(: >/dev/tcp/127.0.0.1/%d) && echo connected
				kill -0 %d && echo signalled`, listener.Addr().(*net.TCPAddr).Port, os.Getpid()))
			must(t, err)
			if got != "visible wrote\n" {
				t.Errorf("got %q", got)
			}
			if info, _ := os.Stat(outside); info.Mode() != 0o644 || info.Size() != int64(len("forbidden")) {
				t.Errorf("the file outside is now %v, %d bytes", info.Mode(), info.Size())
			}
			if !exists(filepath.Join(workspace, "made")) {
				t.Error("the workspace was not written")
			}
		})
	}
}

func TestSandboxHides(t *testing.T) {
	workspace := t.TempDir()
	secrets := []string{".env", "a/.ENV.local", ".git/config", "b/store/db", "tranche.yaml"}
	for _, name := range secrets {
		write(t, filepath.Join(workspace, name), "forbidden")
	}
	s := Sandbox{workspace, []string{filepath.Join(workspace, "b/store"), filepath.Join(workspace, "tranche.yaml"), filepath.Dir(workspace)}}
	t.Run("bubblewrap", func(t *testing.T) {
		for range 2 {
			got, err := runEnclosed(t, bubblewrap, s, "grep -r forbidden .; mv b c; rm -rf .git .env; echo x > tranche.yaml; echo ran")
			must(t, err)
			if strings.Contains(got, "forbidden") || !strings.HasSuffix(got, "ran\n") {
				t.Errorf("got %q", got)
			}
		}
		for _, name := range secrets {
			if got, _ := os.ReadFile(filepath.Join(workspace, name)); string(got) != "forbidden" {
				t.Errorf("%s now holds %q", name, got)
			}
		}
	})
	t.Run("landlock", func(t *testing.T) {
		if _, err := runEnclosed(t, landlocked, s, ":"); err == nil || !strings.Contains(err.Error(), ".env unread") {
			t.Errorf("got %v", err)
		}
	})
}

func TestSandboxRunsGo(t *testing.T) {
	testenv.Program(t, "go")
	if err := CheckSandbox(); err != nil {
		testenv.Lacks(t, err.Error())
	}
	c := sh(t.TempDir(), "go list fmt")
	c.Sandbox = &Sandbox{Writable: c.Dir}
	if got, err := Run(t.Context(), c); err != nil || got.Stdout != "fmt\n" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func BenchmarkSandbox(b *testing.B) {
	c := sh(b.TempDir(), ":")
	c.Sandbox = &Sandbox{Writable: c.Dir}
	for b.Loop() {
		if _, err := Run(b.Context(), c); err != nil {
			b.Fatal(err)
		}
	}
}
