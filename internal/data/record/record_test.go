package record

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestRecordKeepsOrderAndDigits(t *testing.T) {
	r := Parse([]byte(`{"z":1.50,"a.b":12345678901234567890,"\u00e9":{"x":[null]},"":"a\nb"}`))
	r.Set("z", Null)
	r.Set("new", String("<&>"))
	if got, want := string(r.JSON()), `{"z":null,"a.b":12345678901234567890,"é":{"x":[null]},"":"a\nb","new":"<&>"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for name, want := range map[string]string{"": "a\nb", "z": "null", "a.b": "12345678901234567890", "é": `{"x":[null]}`} {
		if got, found := r.Get(name); !found || got.Text() != want {
			t.Errorf("%q is %s, want %s", name, got, want)
		}
	}
	if got, found := r.Get("Z"); found {
		t.Errorf("Z is %s, though no field has exactly that name", got)
	}
}

func TestOnlyAnObjectHasFields(t *testing.T) {
	for _, source := range []string{"", "null", `"{}"`, `[{"a":1}]`, "{}"} {
		if got := Parse([]byte(source)).JSON(); string(got) != "{}" {
			t.Errorf("%q gave %s", source, got)
		}
	}
}

// Stored keys are hashes of this encoding.
func TestStringEncodingNeverChanges(t *testing.T) {
	got := String("\"\\/\n\r\t\b\f\x00\x1f\x7f<>&é\u2028😀\xff")
	if want := `"\"\\/\n\r\t\b\f\u0000\u001f` + "\x7f<>&é\u2028😀\uFFFD\""; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFindName(t *testing.T) {
	names := []string{" Text ", "Tag", "TAG", "Été"}
	for wanted, want := range map[string]string{"text": " Text ", "TAG": "TAG", " ÉTÉ": "Été", "tag": "", "other": ""} {
		if got, found := FindName(names, wanted); found != (want != "") || found && got != want {
			t.Errorf("%q gave %q, %v", wanted, got, found)
		}
	}
}

func FuzzString(f *testing.F) {
	f.Add("a\"\\\x00\n😀\xff")
	f.Fuzz(func(t *testing.T, s string) {
		encoded, want := String(s), strings.ToValidUTF8(s, "\uFFFD")
		var decoded string
		if err := json.Unmarshal([]byte(encoded), &decoded); err != nil || decoded != want || encoded.Text() != want {
			t.Errorf("%q gave %s, %v", s, encoded, err)
		}
		if got, _ := Parse(Record{{s, encoded}}.JSON()).Get(want); got != encoded {
			t.Errorf("%q came back from a record as %s", s, got)
		}
	})
}
