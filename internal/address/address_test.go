package address

import (
	"strings"
	"testing"
)

func TestNoSecretIsPrinted(t *testing.T) {
	for _, address := range []string{
		"postgres://ann:s3cret@db/app", "postgresql://db/app?password=s3cret", "mysql://ann:s3cret@db:3306/app", "postgres://ann:s3cret/x@db/app", "postgres://ann:a#s3cret@db/app",
		"postgres://ann:a@s3cret@db/app", "postgres://ann:12?s3cret@db/app", "https://files.example/a.csv?X-Amz-Signature=s3cret", "https://s3cret@files.example/a.csv", "s3://key:s3cret@bucket/a.csv",
	} {
		if shown := Printable(address); strings.Contains(shown, "s3cret") || !HasSecret(address) || !Is(address) {
			t.Errorf("%s is shown as %s", address, shown)
		}
	}
}

func TestAPathIsNoAddress(t *testing.T) {
	for _, path := range []string{"a.csv", `C:\data\a.csv`, "notes: final.csv", "s3/a.csv", "-"} {
		if Is(path) || Printable(path) != path || File(path) != path {
			t.Errorf("%s is taken for an address", path)
		}
	}
}

func FuzzPrintable(f *testing.F) {
	f.Add("a", "b")
	f.Fuzz(func(t *testing.T, before, after string) {
		if address := "postgres://ann:" + before + "s3cret" + after + "@db/app"; strings.Contains(Printable(address), "s3cret") {
			t.Errorf("%q is shown as %q", address, Printable(address))
		}
	})
}
