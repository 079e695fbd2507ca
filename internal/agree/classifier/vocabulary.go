package classifier

import (
	"math"
	"math/bits"
)

// maxWeights bounds a model at 64 MB, whatever the number of classes.
const maxWeights = 16 << 20

const (
	// embeddingWeight is an embedding's length, and bias that of the constant coordinate, beside 1 for all the text.
	embeddingWeight, bias = 1.3, 0.3
	// rarityPower softens the usual inverse document frequency.
	rarityPower = 0.7
)

// term is one nonzero coordinate of a row.
type term struct {
	index int32
	value float32
}

// vocabulary turns features into coordinates, weighted by how rare they are among the examples.
// Coordinate 0 is the bias, and those of an embedding follow it.
type vocabulary struct {
	// slots are by the low bits of a hash. One with no index has no weights.
	slots []term
	size  int
	// centre is the examples' mean embedding, and scale brings their distances from it to embeddingWeight.
	centre []float32
	scale  float32
}

func newVocabulary(examples []Example, classes int) *vocabulary {
	v, total := &vocabulary{}, 0
	for _, e := range examples {
		total += e.Size()
	}
	v.centreOn(examples)
	v.slots = make([]term, 1<<min(bits.Len(uint(total))+1, 21))
	for _, e := range examples {
		for _, group := range e.groups {
			for _, hash := range group {
				v.slot(hash).index++
			}
		}
	}
	// Where there is no room for all features, the rarest go.
	var byCount [256]int
	for _, slot := range v.slots {
		byCount[min(slot.index, 255)]++
	}
	least, room := int32(255), maxWeights/classes-byCount[255]
	for ; least > 1 && byCount[least-1] <= room; least-- {
		room -= byCount[least-1]
	}
	v.size = 1 + len(v.centre)
	rarity := func(count int32) float32 {
		return float32(math.Pow(1+math.Log(float64(1+len(examples))/float64(1+count)), rarityPower))
	}
	unseen := rarity(0)
	for i, slot := range v.slots {
		if v.slots[i] = (term{value: unseen}); slot.index >= least {
			v.slots[i] = term{int32(v.size), rarity(slot.index)}
			v.size++
		}
	}
	return v
}

// centreOn evens out models and tables, in some of which all embeddings point nearly the same way.
func (v *vocabulary) centreOn(examples []Example) {
	var count, squares float32
	for _, e := range examples {
		if v.centre == nil && e.vector != nil {
			v.centre = make([]float32, len(e.vector))
		}
		for i, value := range e.vector[:min(len(e.vector), len(v.centre))] {
			v.centre[i] += value
			squares += value * value
		}
		count += float32(min(len(e.vector), 1))
	}
	for i, sum := range v.centre {
		v.centre[i] = sum / count
		squares -= sum * sum / count
	}
	v.scale = embeddingWeight / float32(math.Sqrt(max(float64(squares/max(count, 1)), 0.01)))
}

func (v *vocabulary) slot(hash uint32) *term { return &v.slots[int(hash)&(len(v.slots)-1)] }

// encode appends a row's coordinates. Unknown features count toward its length, so that a strange row scores low.
func (v *vocabulary) encode(terms []term, f Features) []term {
	terms = append(terms, term{0, bias})
	for i, value := range f.vector[:min(len(f.vector), len(v.centre))] {
		terms = append(terms, term{int32(1 + i), (value - v.centre[i]) * v.scale})
	}
	for _, group := range f.groups {
		from, squares := len(terms), float32(0)
		for _, hash := range group {
			slot := *v.slot(hash)
			if squares += slot.value * slot.value; slot.index > 0 {
				terms = append(terms, slot)
			}
		}
		scale := float32(1 / math.Sqrt(float64(squares)*float64(len(f.groups))))
		for i := range terms[from:] {
			terms[from+i].value *= scale
		}
	}
	return terms
}
