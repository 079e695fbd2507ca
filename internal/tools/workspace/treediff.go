package workspace

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// changesSince writes how the folder's files differ from a tree.
func (f *folder) changesSince(ctx context.Context, before tree, as format, out io.Writer) error {
	files, err := f.capture(ctx)
	if err != nil {
		return err
	}
	skip := hider(nil, f.root)
	if !as.forModels() {
		skip = inGitFolder
	}
	return f.objects.compare(ctx, before, files, slices.DeleteFunc(differing(before, files), skip), as, out)
}

// inGitFolder matches the paths that git refuses in a patch.
func inGitFolder(path string) bool { return strings.Contains("/"+strings.ToLower(path)+"/", "/.git/") }

// compare writes how the paths differ between two trees. Git does the comparing,
// in a repository that holds only those paths and lasts only for this call.
func (o objects) compare(ctx context.Context, before, after tree, paths []string, f format, out io.Writer) error {
	if len(paths) == 0 {
		return nil
	}
	temp, err := os.MkdirTemp(o.scratch(), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	// Nothing is checked out, so names that only some file system would misread do no harm.
	g := git{dir: temp, config: map[string]string{
		"core.fsync": "none", "core.ignoreCase": "false", "core.protectNTFS": "false", "core.protectHFS": "false",
	}}.with("GIT_DIR", temp)
	if err := g.run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	script, err := os.CreateTemp(temp, "")
	if err != nil {
		return err
	}
	defer script.Close()
	w := bufio.NewWriter(script)
	if err := cmp.Or(o.writeCommit(w, "before", before, paths), o.writeCommit(w, "after", after, paths), w.Flush()); err != nil {
		return err
	}
	if _, err := script.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := g.stream(ctx, script, io.Discard, "fast-import", "--quiet"); err != nil {
		return err
	}
	args := slices.Concat([]string{"diff-tree", "-r"}, f.flags(), []string{"before", "after", "--"})
	return g.stream(ctx, strings.NewReader(""), out, args...)
}

// writeCommit writes the format of "git fast-import".
func (o objects) writeCommit(w *bufio.Writer, branch string, files tree, paths []string) error {
	fmt.Fprintf(w, "commit %s%s\ncommitter tranche <> 0 +0000\ndata 0\n", heads, branch)
	for _, path := range paths {
		switch e, ok := files[path]; {
		case !ok || e.Mode.IsDir():
		case e.Mode.Type() == fs.ModeSymlink:
			fmt.Fprintf(w, "M 120000 inline %s\ndata %d\n%s\n", quotePath(path), len(e.Content), e.Content)
		default:
			if err := o.writeFile(w, path, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o objects) writeFile(w *bufio.Writer, path string, e entry) error {
	file, err := os.Open(o.path(e.Content))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mode := "100644"
	if e.Mode&0o100 != 0 {
		mode = "100755"
	}
	fmt.Fprintf(w, "M %s inline %s\ndata %d\n", mode, quotePath(path), info.Size())
	_, err = io.Copy(w, file)
	return cmp.Or(err, w.WriteByte('\n'))
}

// quotePath quotes as git does, which knows none of Go's \x and \u escapes.
func quotePath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}
