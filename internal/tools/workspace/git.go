package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/process"
)

const heads = "refs/heads/"

// git runs the git program in a folder, with none of the settings that start
// other programs: those could be files that an agent wrote.
type git struct {
	dir    string
	env    map[string]string
	config map[string]string
}

// gitError is an exit status other than 0.
type gitError struct {
	command string
	code    int
	stderr  string
}

func (e *gitError) Error() string { return "git " + e.command + ": " + text.Line(e.stderr, 600) }

// saidNo reports whether git answered a question with exit status 1.
func saidNo(err error) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.code == 1
}

func (g git) with(name, value string) git {
	env := map[string]string{}
	maps.Copy(env, g.env)
	env[name] = value
	g.env = env
	return g
}

func (g git) environment() []string {
	env := map[string]string{"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
	for _, name := range []string{
		"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL", "SSH_AUTH_SOCK",
		"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "XDG_CONFIG_HOME", "GIT_EXEC_PATH",
	} {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	maps.Copy(env, g.env)
	config := map[string]string{
		"core.hooksPath": os.DevNull, "core.fsmonitor": "false", "submodule.recurse": "false",
		"core.sparseCheckout": "false", "core.splitIndex": "false", "core.ignoreStat": "false",
		"core.quotePath": "false", "core.safecrlf": "false", "core.fsync": "committed,reference",
		"core.longpaths": "true",
	}
	maps.Copy(config, g.config)
	for i, key := range slices.Sorted(maps.Keys(config)) {
		env["GIT_CONFIG_KEY_"+strconv.Itoa(i)], env["GIT_CONFIG_VALUE_"+strconv.Itoa(i)] = key, config[key]
	}
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(len(config))
	return process.BareEnv(env)
}

// withoutDrivers turns off the filters and merge drivers that .gitattributes
// could select, except Git LFS. A filter marked as required then fails the
// command, so that no file is committed in a form that it was to prevent.
func (g git) withoutDrivers(ctx context.Context) (git, error) {
	g.config = nil
	keys, err := g.list(ctx, "config", "-z", "--name-only", "--get-regexp", `^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$`)
	if err != nil && !saidNo(err) {
		return g, err
	}
	lfs := map[string]string{
		"filter.lfs.clean": "git-lfs clean -- %f", "filter.lfs.smudge": "git-lfs smudge -- %f", "filter.lfs.process": "git-lfs filter-process",
	}
	g.config = map[string]string{}
	for _, key := range keys {
		if g.config[key] = lfs[key]; strings.HasPrefix(key, "merge.") {
			g.config[key] = "exit 1"
		}
	}
	return g, nil
}

func (g git) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	stderr := process.NewExcerpt(2000)
	command := process.Command{Args: append([]string{"git"}, args...), Dir: g.dir, Env: g.environment()}
	code, err := process.Stream(ctx, command, stdin, stdout, stderr)
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("git is not on PATH; install it")
	}
	if err == nil && code != 0 {
		return &gitError{args[0], code, stderr.String()}
	}
	return err
}

// feed returns git's output, less the last line's end, even when git fails.
func (g git) feed(ctx context.Context, stdin string, args ...string) (string, error) {
	var stdout bytes.Buffer
	err := g.stream(ctx, strings.NewReader(stdin), &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func (g git) line(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, "", args...)
}

func (g git) run(ctx context.Context, args ...string) error {
	_, err := g.line(ctx, args...)
	return err
}

// list is for commands given -z.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.line(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// commitOf returns "" if the revision names no commit.
func (g git) commitOf(ctx context.Context, revision string) (string, error) {
	commit, err := g.line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if saidNo(err) {
		return "", nil
	}
	return commit, err
}

func (g git) commonDir(ctx context.Context) (string, error) {
	return g.line(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
}

func (g git) checkIdentity(ctx context.Context) error {
	for _, role := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		err := g.run(ctx, "var", role)
		if _, refused := errors.AsType[*gitError](err); refused {
			return problem.New(problem.InvalidConfig,
				"git has no identity to commit with; in %s, run git config user.name NAME and git config user.email ADDRESS", g.dir)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkNotCheckedOut refuses a branch whose moving would change a checkout.
func (g git) checkNotCheckedOut(ctx context.Context, branch string) error {
	folder, err := g.line(ctx, "for-each-ref", "--format=%(worktreepath)", heads+branch)
	if folder != "" {
		return problem.New(problem.Usage, "branch %s is checked out in %s, which tranche never changes; switch to another branch there", branch, folder)
	}
	return err
}

// The oldest releases of git 2 that take settings from the environment, and that
// merge without a checkout.
const (
	oldestGit        = 31
	oldestMergingGit = 38
)

func checkVersion(ctx context.Context, oldest int) error {
	version, err := git{}.line(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err == nil && cmp.Or(major-2, minor-oldest) < 0 {
		return fmt.Errorf("%s is too old; install 2.%d or later", version, oldest)
	}
	return nil
}

func (g git) commitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	return g.feed(ctx, fmt.Sprintln(strings.TrimSpace(strings.ReplaceAll(message, "\x00", "\uFFFD"))), args...)
}
