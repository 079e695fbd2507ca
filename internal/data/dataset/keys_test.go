package dataset

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/tranche/tranche/internal/spec/job"
)

func keysOf(rows []job.Row) (keys []string) {
	for _, row := range rows {
		keys = append(keys, hex.EncodeToString(row.Key[:]))
	}
	return keys
}

// Stores hold these values. If this test fails, their batches no longer resume.
func TestGoldenVersionsAndKeys(t *testing.T) {
	const table = "sku,note\nk1,bent\n7,\"é\n\"\n"
	for _, c := range []struct {
		opts    Options
		version string
		keys    []string
	}{
		{piped(table+"k1,bent\nk3\n", Options{SkipInvalid: true}), "dsv_3bca855c1e5d07efc9f11d51e88bde4c", []string{
			"72a938dfcdbe523f9875cb2c96a338a75e8bc6a2bebcf7ca82de4529feb7bc34",
			"73ff4e85487760a4bd125c88211e4c3e52fc8c95adb5b73c7e4e5fc7bc456cd1",
			"40fc6066809f70b8237219101ee8cb5c71dfee60ed071783ac9c00e7def50d2f",
			"eb98f24efa8158452f2bd44f131765f148f6f3517267b18f0e83128071e91c77",
		}},
		{piped(table, with(job.Dataset{IdentityField: "SKU", SchemaOverride: map[string]string{"note": "string"}})), "dsv_b8ff04545ccbdba86d0d827df4c01b3d", []string{
			"1b882783a7b1a7d31fcace0ef0a277bd3babce14e85bb62e23a71de95761265c",
			"29fdbb85d1e1d790aefe45a6dba3f63c1319c4a591f183dcde7e37b48ca4f09f",
		}},
	} {
		staged, rows := mustStage(t, c.opts)
		if staged.VersionID != c.version || !slices.Equal(keysOf(rows), c.keys) {
			t.Errorf("version %s and keys %q, want %s and %q", staged.VersionID, keysOf(rows), c.version, c.keys)
		}
	}
}

func TestVersionFollowsContentAndOptions(t *testing.T) {
	const table = "sku,note\nk1,bent\nk2,wet\n"
	version := func(content string, d job.Dataset) string {
		staged, _ := mustStage(t, piped(content, with(d)))
		return staged.VersionID
	}
	plain := version(table, job.Dataset{})
	for _, same := range []string{twoRows, gzipped(table), "Returns\r\n\r\nsku;note\r\nk1;\"bent\"\r\nk2;wet"} {
		if got := version(same, job.Dataset{Name: "other"}); got != plain {
			t.Errorf("%q has another version", same)
		}
	}
	versions := []string{
		plain,
		version("sku,note\nk2,wet\nk1,bent\n", job.Dataset{}),
		version("sku,Note\nk1,bent\nk2,wet\n", job.Dataset{}),
		version(table+"k2,wet\n", job.Dataset{}),
		version(table, job.Dataset{IdentityField: "sku"}),
		version(table, job.Dataset{IdentityField: "note"}),
		version(table, job.Dataset{SchemaOverride: map[string]string{"sku": "string"}}),
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(versions))); len(distinct) != len(versions) {
		t.Errorf("versions are shared: %q", versions)
	}
}

func TestKeysSurviveEditsElsewhere(t *testing.T) {
	keys := func(content, identity string) []string {
		_, rows := mustStage(t, piped(content, with(job.Dataset{IdentityField: identity})))
		return keysOf(rows)
	}
	before, after := keys("a,b\n1,x\n1,x\n2,y\n", ""), keys("a,b\n0,new\n1,x\n2,y\n1,x\n", "")
	if want := []string{after[1], after[3], after[2]}; !slices.Equal(before, want) {
		t.Errorf("keys %q became %q", before, want)
	}
	if before, after = keys("a,b\n7,x\n", "a"), keys(`{"a":7,"b":"edited"}`, "a"); !slices.Equal(before, after) {
		t.Errorf("the key of an identity %q became %q", before, after)
	}
}
