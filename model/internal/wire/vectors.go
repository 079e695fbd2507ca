package wire

import (
	"fmt"
	"math"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

// Vectors reads a reply's embeddings, which must be one for each text and of one length. The
// response leaves the body out, since the vectors are stored by themselves.
func (r *Reply) Vectors(lists []gjson.Result, texts int, usage *model.Usage) ([][]float32, *model.Response, error) {
	broken := func(format string, args ...any) ([][]float32, *model.Response, error) {
		fault := r.Broken(fmt.Sprintf(format, args...))
		fault.Usage = usage
		return nil, nil, fault
	}
	if len(lists) != texts {
		return broken("the reply has %d embeddings for %d texts", len(lists), texts)
	}
	vectors := make([][]float32, texts)
	for i, list := range lists {
		for _, value := range list.Array() {
			if value.Type != gjson.Number || math.Abs(value.Num) > math.MaxFloat32 {
				return broken("embedding %d is not a list of numbers", i)
			}
			vectors[i] = append(vectors[i], float32(value.Num))
		}
		if !list.IsArray() || len(vectors[i]) == 0 || len(vectors[i]) != len(vectors[0]) {
			return broken("embedding %d is missing, or not as long as the first", i)
		}
	}
	response := r.Response(usage)
	response.Stop, response.Raw = model.Done, nil
	return vectors, response, nil
}
