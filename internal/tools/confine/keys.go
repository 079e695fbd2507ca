package confine

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// keyHeadBytes is how much of a file is searched for a key.
const keyHeadBytes = 8 << 10

var (
	// keyName matches what holds secrets for certain, and which no build needs.
	keyName = regexp.MustCompile(`^(\.env.*|.*\.env|\.(ssh|aws|azure|gnupg|kube|pgpass|pypirc|git-credentials|htpasswd|vault-token)|[._]netrc|id_(rsa|dsa|ecdsa|ed25519)(_sk)?)$`)
	// likelyKeyName matches what programs may need, such as a bundle of certificates.
	likelyKeyName = regexp.MustCompile(`^(.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate)|(.*\.)?env[.-](local|dev|development|staging|prod|production)|` +
		`\.(npmrc|dockercfg|s3cfg)|credentials|kubeconfig|\.?(credentials|secrets)\.(json|ya?ml|toml)|client_secret.*\.json|(.*_)?(accesskeys|credentials)( \(\d+\))?\.csv|id_(rsa|dsa|ecdsa|ed25519)[_-][^.]*)$`)
	// backupSuffix is what people and editors add to the name of a copy.
	backupSuffix = regexp.MustCompile(`(~|[._-](bak|backup|old|orig|save|copy|txt|\d+))+$`)
	// keyContent matches a file that is a key, perhaps under comments, and not source code or a manual that quotes one.
	keyContent = regexp.MustCompile(`(?s)\A\x{FEFF}?\s*((#|;|//)[^\n]*\n\s*)*(((Bag Attributes|-----BEGIN ).*)?-----BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-|AGE-SECRET-KEY-|` +
		`\{.*"private_key"\s*:\s*"-----BEGIN |\{[^{}]*"refresh_token"\s*:\s*"[^"\s]{20}|\[[^\n]*\]\s*(\w+ *=[^\n]*\n)*aws_secret_access_key|[\w ,]*Secret access key[\w ,]*\r?\n)|` +
		`PRIVATE KEY-----\s+[A-Za-z0-9+/]{60}[A-Za-z0-9+/=\s]*-----END [A-Z0-9 ]*PRIVATE KEY-----\s*\z`)
	// sampleName matches the files, such as .env.example, that projects commit in place of their secrets.
	sampleName = regexp.MustCompile(`\.(example|sample|template|dist)(\.env)?$`)
)

// plainName drops the dots and spaces that Windows ignores at the end of a name.
func plainName(name string) string { return strings.ToLower(strings.TrimRight(name, ". ")) }

// IsKeyName reports whether a file or folder of this name is hidden for the secrets in it.
func IsKeyName(name string) bool { return keyName.MatchString(plainName(name)) }

// IsSample reports whether a file is named as a sample of settings.
func IsSample(path string) bool { return sampleName.MatchString(plainName(filepath.Base(path))) }

// HoldsKeys reports whether a regular file in root is one of keys, by its name
// or by how it starts. Unlike what a View hides, such a file is in copies and
// sandboxes, since a build may need it; only its content is kept from models.
func HoldsKeys(root *os.Root, rel string) bool {
	if info, err := root.Lstat(rel); err != nil || !info.Mode().IsRegular() {
		return false
	}
	if name := filepath.Base(rel); IsKeyName(name) || HasLikelyKeyName(name) {
		return true
	}
	// Without O_NONBLOCK, a FIFO that took the file's place would wait for a writer.
	file, err := root.OpenFile(rel, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, keyHeadBytes))
	// Without its mark and its NULs, a key in UTF-16 is ASCII.
	return keyContent.MatchString(strings.ReplaceAll(strings.ToValidUTF8(string(head), ""), "\x00", ""))
}

// HasLikelyKeyName is the part of HoldsKeys that also serves for a file that is gone.
func HasLikelyKeyName(path string) bool {
	name := plainName(filepath.Base(path))
	original := backupSuffix.ReplaceAllString(name, "")
	return likelyKeyName.MatchString(original) || original != name && keyName.MatchString(original)
}
