package confine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHides(t *testing.T) {
	top := t.TempDir()
	root := filepath.Join(top, "copies", "one")
	for _, folder := range []string{"store/inner", "store2", "src", ".git"} {
		if err := os.MkdirAll(filepath.Join(root, folder), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"to-git": ".git", "to-env": "src/.env.local", "to-inner": "store/inner", "to-src": "src",
		"to-link": "to-env", "loop": "loop/loop", "../alias": "one",
	} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Skip("needs symbolic links:", err)
		}
	}
	hidden := []string{"", filepath.Join(top, "copies"), filepath.Join(top, "copies/alias/store"), filepath.Join(root, "new.yaml")}
	for rel, want := range map[string]bool{
		".": false, "src/a.go": false, ".gitignore": false, "env": false, "a.pem": false, "id_rsa.pub": false, "store2/a": false, "to-src/a": false, "loop": false,
		".git": true, "src/.GIT/config": true, ".env": true, "src/.Env.prod": true, ".envs/a": true, "a.env": true, ".ssh/config": true, "a/ID_RSA": true,
		"store": true, "store/missing/a": true, "new.yaml": true, "src/../store": true,
		"to-git/config": true, "to-env": true, "to-link": true, "to-inner/a": true, "to-inner/../a": true,
	} {
		for _, root := range []string{root, filepath.Join(top, "copies/alias")} {
			if got := Hides(hidden, root, rel); got != want {
				t.Errorf("Hides(%s, %s) = %v", root, rel, got)
			}
		}
	}
	view := NewView(hidden, root)
	for rel, want := range map[string]bool{"to-git": false, "store": true, "src/.env": true, "store2": false} {
		if got := view.HidesEntry(rel); got != want {
			t.Errorf("HidesEntry(%s) = %v", rel, got)
		}
	}
}

func TestRootMayHaveASecretName(t *testing.T) {
	if Hides(nil, filepath.Join(t.TempDir(), ".envs", "a"), "file") {
		t.Error("a name above the root hid a file")
	}
}

func TestOtherSpellingsOfAHiddenNameAreHidden(t *testing.T) {
	root := t.TempDir()
	view := NewView([]string{filepath.Join(root, "r\u00e9sults")}, root)
	for rel, want := range map[string]bool{
		"R\u00c9SULTS/a": true, "re\u0301sults/a": true, "r\u00e9\u017fults": true, ".git./config": true, ".git /config": true, "results/a": false,
	} {
		if got := view.Hides(rel); got != want {
			t.Errorf("Hides(%+q) = %v", rel, got)
		}
	}
}

func TestFilesOfKeysAreKnownByNameOrContent(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	check := func(name, content string, want bool) {
		if err := root.WriteFile(name, []byte(content), 0o600); err != nil || HoldsKeys(root, name) != want {
			t.Errorf("%s with %q: want %v (%v)", name, content, want, err)
		}
	}
	for _, name := range strings.Fields("terraform.tfstate.backup a.tfstate.17.backup prod.env~ prod.env.old prod.env.txt env.production credentials me_accessKeys.csv id_rsa.bak id_rsa_work") {
		check(name, "", true)
	}
	for _, name := range strings.Fields("env.go config.env.js credentials.go id_rsa_work.pub notes.txt.old") {
		check(name, "", false)
	}
	key := "-----BEGIN RSA PRIVATE KEY-----\n" + strings.Repeat("A", 64) + "\n-----END RSA PRIVATE KEY-----\n"
	for content, want := range map[string]bool{
		"# deploy key\r\n\r\n" + key[:40]: true, "For the old server:\n" + key: true, "\xff\xfe" + strings.Join(strings.Split(key, ""), "\x00"): true,
		"[default]\naws_access_key_id = a\naws_secret_access_key = b": true, "Access key ID,Secret access key\r\na,b": true,
		"package a\n\nconst key = `" + key + "`": false, "Set aws_secret_access_key.": false,
	} {
		check("file", content, want)
	}
}
