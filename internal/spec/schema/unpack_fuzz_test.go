package schema

import "testing"

func FuzzUnpack(f *testing.F) {
	f.Add(`{"answers": [{"row": 2, "answer": {"a": 1}}, {"row": 1, "answer": "x"}]}`)
	f.Fuzz(func(t *testing.T, reply string) {
		if rows, mismatch := Unpack(reply, 3); mismatch == nil && len(rows) != 3 {
			t.Errorf("%q gives %q", reply, rows)
		}
	})
}
