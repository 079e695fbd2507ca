package forecast

import (
	"math"
	"testing"
)

func TestStatisticsMatchTheirTables(t *testing.T) {
	wilson := Proportion(8, 10)
	for name, c := range map[string]struct{ got, want float64 }{
		"Wilson, low":      {wilson.Low, 0.4902},
		"Wilson, high":     {wilson.High, 0.9433},
		"Wilson, no hits":  {Proportion(0, 20).High, 0.1611},
		"signs, 1 to 9":    {SignTest(1, 9), 22.0 / 1024},
		"signs, even":      {SignTest(4, 4), 1},
		"t at 1 degree":    {studentT(1), 12.706},
		"t at 5 degrees":   {studentT(5), 2.571},
		"t at 100 degrees": {studentT(100), 1.984},
	} {
		if math.Abs(c.got/c.want-1) > 0.002 {
			t.Errorf("%s is %v, want %v", name, c.got, c.want)
		}
	}
}

func TestRestAllowsForLongerRows(t *testing.T) {
	var s Sample
	for size := 1.0; size <= 10; size++ {
		s.Add(Observation{Size: size, Tokens: 5 + 2*size})
	}
	// A hundred rows of size 20 take 45 tokens each.
	if rest := s.Rest(s.Tokens, 100, 2000); math.Abs(rest.Expected-4500) > 1e-6 || rest.High-rest.Low > 1 {
		t.Errorf("got %+v", rest)
	}
}
