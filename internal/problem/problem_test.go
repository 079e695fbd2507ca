package problem

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestCodesSurviveWrapping(t *testing.T) {
	inner := New(Store, "reading: %w", io.EOF)
	for _, c := range []struct {
		err  error
		want Code
	}{
		{fmt.Errorf("import: %w", inner), Store},
		{Default(Usage, inner), Store},
		{New(Output, "export: %w", inner), Output},
		{Default(Usage, io.EOF), Usage},
		{io.EOF, ""},
	} {
		if got := CodeOf(c.err); got != c.want || !errors.Is(c.err, io.EOF) {
			t.Errorf("%v has the code %q, want %q and its cause", c.err, got, c.want)
		}
	}
	if err := Default(Usage, nil); err != nil {
		t.Errorf("nil became %v", err)
	}
}
