package ledger_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
)

func TestNoErrorShowsTheDatabasesPassword(t *testing.T) {
	// No server listens in an empty folder.
	nowhere := "host=" + url.QueryEscape(t.TempDir())
	for _, location := range []string{
		"postgres://user:hunter2@/db?" + nowhere,
		"postgres://user@/db?password=hunter2&" + nowhere,
		"postgres://user:hunter2@/db?sslmode=odd&" + nowhere,
		"postgres://user:%zzhunter2@/db?" + nowhere,
		"postgres://user:12/hunter2@/db?" + nowhere,
		"mysql://user:hunter2@/db",
	} {
		_, err := ledger.Open(t.Context(), location)
		if problem.CodeOf(err) == "" || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: %v", location, err)
		}
	}
}
