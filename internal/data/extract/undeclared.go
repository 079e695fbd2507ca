package extract

import (
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

const errUndeclared = Unreadable("unsupported: its text is not UTF-8, and it does not name its encoding; pass --encoding, such as windows-1252 or windows-1250")

// decodeUndeclared reads text that names no encoding as UTF-8, or else in the one that the user has named. Nothing is guessed.
func decodeUndeclared(data []byte, encoding string) (string, error) {
	if utf8.Valid(data) {
		return string(data), nil
	}
	named, _ := charset.Lookup(encoding)
	if named == nil {
		return "", errUndeclared
	}
	return named.NewDecoder().String(string(data))
}
