package extract

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

const (
	// cacheTag must change with any change to the text that a document gives.
	cacheTag = "tranche/text/2"
	keptFor  = 30 * 24 * time.Hour
)

// outcome is what the cache holds. As JSON, a file that a crash has cut short does not pass for a text.
type outcome struct {
	Text  string     `json:"text"`
	Fault Unreadable `json:"fault,omitempty"`
}

// cached calls extract unless these bytes have been read before. A cache that cannot be written only costs time.
func (r *Reader) cached(format Format, file *io.SectionReader, extract func() (string, error)) (string, error) {
	if r.CacheDir == "" {
		return extract()
	}
	hash := sha256.New()
	fmt.Fprintln(hash, cacheTag, format, r.Encoding)
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, file.Size())); err != nil {
		return "", err
	}
	path := filepath.Join(r.CacheDir, hex.EncodeToString(hash.Sum(nil)))
	var kept outcome
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &kept) == nil {
		_ = os.Chtimes(path, time.Time{}, time.Now())
		if kept.Fault != "" {
			return "", kept.Fault
		}
		return kept.Text, nil
	}
	text, err := extract()
	// A busy machine may be why it was slow.
	if fault, own := errors.AsType[Unreadable](err); (err == nil || own && fault != errTooSlow) && os.MkdirAll(r.CacheDir, 0o700) == nil {
		data, _ := json.Marshal(outcome{text, fault})
		_ = os.WriteFile(path, data, 0o600)
	}
	return text, err
}

func (r *Reader) sweep() {
	entries, _ := os.ReadDir(r.CacheDir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptFor {
			_ = os.Remove(filepath.Join(r.CacheDir, entry.Name()))
		}
	}
}

// CacheDir is where a store keeps texts: in its folder or, if it has none, with the user's caches.
func CacheDir(storeFolder string) string {
	if storeFolder != "" {
		return filepath.Join(storeFolder, "texts")
	}
	return userCache("texts")
}

func userCache(name string) string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "tranche", name)
}
