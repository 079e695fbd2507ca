package results

import (
	"testing"

	"github.com/tranche/tranche/internal/data/record"
)

func TestValuesAgreeAsTablesWriteThem(t *testing.T) {
	for _, c := range []struct {
		a, b record.Value
		want bool
	}{
		{`3`, `"3"`, true}, {`3`, `"3.0"`, true}, {`0.5`, `"0.50"`, true}, {`true`, `"TRUE"`, true}, {`{"a":1,"b":2}`, `{"b":2,"a":1}`, true},
		{`"007"`, `"7"`, false}, {`"1.10"`, `"1.1"`, false}, {`9007199254740993`, `"9007199254740992"`, false}, {``, ``, false}, {`null`, `"x"`, false},
	} {
		if got := agree(c.a, c.b); got != c.want {
			t.Errorf("agree(%s, %s) = %v", c.a, c.b, got)
		}
	}
}
