// Package address tells the addresses of databases, objects and web files from
// paths, and spells them without their secrets.
package address

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The schemes that can be read, as Scheme returns them.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
	SQLite   = "sqlite"
	S3       = "s3"
	HTTP     = "http"
	HTTPS    = "https"
)

// A scheme may name a driver, as SQLAlchemy's do. One letter is a Windows drive.
var schemePattern = regexp.MustCompile(`(?i)^(?:(sqlite3?):|(?:jdbc:)?([a-z][a-z0-9]+)(?:\+\w+)?://)`)

var aliases = map[string]string{"postgresql": Postgres, "mariadb": MySQL, "sqlite3": SQLite, "s3a": S3}

// Split returns an address's scheme in its usual spelling, and what follows it. A path has the scheme "".
func Split(address string) (scheme, rest string) {
	match := schemePattern.FindStringSubmatch(address)
	if match == nil {
		return "", address
	}
	if scheme, rest = strings.ToLower(match[1]+match[2]), address[len(match[0]):]; aliases[scheme] != "" {
		scheme = aliases[scheme]
	}
	if scheme == SQLite {
		rest = strings.TrimPrefix(rest, "//")
	}
	return scheme, rest
}

// Scheme is the first result of Split.
func Scheme(address string) string {
	scheme, _ := Split(address)
	return scheme
}

// Is says whether something is an address rather than a path.
func Is(address string) bool { return Scheme(address) != "" }

// IsDatabase says whether an address is that of a database.
func IsDatabase(address string) bool {
	return slices.Contains([]string{Postgres, MySQL, SQLite}, Scheme(address))
}

// File returns the file that a path or a SQLite address names, and otherwise "".
func File(address string) string {
	if scheme, rest := Split(address); scheme == "" || scheme == SQLite {
		return rest
	}
	return ""
}

// Parse reads the address of a server. It returns nil for one that is malformed, as it is when a password is not percent-encoded.
func Parse(address string) *url.URL {
	scheme, rest := Split(address)
	parsed, err := url.Parse(scheme + "://" + rest)
	if err != nil {
		return nil
	}
	// What follows a / or # in such a password would be taken for the path, and be shown.
	if before, _, _ := strings.Cut(rest, "?"); IsDatabase(address) && (strings.Contains(parsed.EscapedPath()+parsed.Fragment, "@") || parsed.User == nil && strings.Contains(before, "@")) {
		return nil
	}
	// So would what follows a ?, and the host would then be inside a parameter.
	for parameter := range strings.SplitSeq(parsed.RawQuery, "&") {
		if before, after, found := strings.Cut(parameter, "@"); found && IsDatabase(address) && (!strings.Contains(before, "=") || strings.Contains(after, "/")) {
			return nil
		}
	}
	return parsed
}

// tellingParameters say which data is meant. Any other may be a token or a signature.
var tellingParameters = []string{"host", "port", "dbname", "socket", "service", "search_path", "id", "gid", "sheet", "format"}

// Printable spells an address without its user, password or tokens, to be shown and stored. A path stays as it is.
func Printable(address string) string {
	switch scheme, rest := Split(address); scheme {
	case "":
		return address
	case SQLite:
		return scheme + ":" + rest
	case S3:
		bucket, key, hasKey := strings.Cut(rest, "/")
		if strings.ContainsAny(bucket, ":@") {
			return scheme + "://…"
		}
		if !hasKey {
			return scheme + "://" + bucket
		}
		return scheme + "://" + bucket + "/" + key
	}
	parsed := Parse(address)
	if parsed == nil {
		return Scheme(address) + "://…"
	}
	query := parsed.Query()
	for name := range query {
		if !slices.Contains(tellingParameters, name) {
			query.Del(name)
		}
	}
	shown := parsed.Scheme + "://" + parsed.Host + parsed.EscapedPath()
	if len(query) > 0 {
		shown += "?" + strings.ReplaceAll(query.Encode(), "%2F", "/")
	}
	return shown
}

// HasSecret says whether an address may hold a password or a token.
func HasSecret(address string) bool {
	switch Scheme(address) {
	case "", SQLite:
		return false
	case S3:
		return strings.HasSuffix(Printable(address), "://…")
	}
	parsed := Parse(address)
	if parsed == nil {
		return true
	}
	if _, has := parsed.User.Password(); has || !IsDatabase(address) && parsed.User != nil {
		return true
	}
	for name := range parsed.Query() {
		if strings.Contains(strings.ToLower(name), "password") || !IsDatabase(address) && !slices.Contains(tellingParameters, name) {
			return true
		}
	}
	return false
}
