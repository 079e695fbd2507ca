package classifier

import (
	"math"
	"math/bits"
)

// maxWeights bounds a model at 64 MB, whatever the number of classes.
const maxWeights = 16 << 20

const (
	bias = 0.3
	// embeddingWeight is an embedding's length, beside 1 for all the text.
	embeddingWeight = 1.3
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
	slots      []term
	size, dims int
}

func newVocabulary(examples []Example, classes int) *vocabulary {
	v, total := &vocabulary{}, 0
	for _, e := range examples {
		total, v.dims = total+e.Size(), max(v.dims, len(e.vector))
	}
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
	v.size = 1 + v.dims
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

func (v *vocabulary) slot(hash uint32) *term { return &v.slots[int(hash)&(len(v.slots)-1)] }

// encode appends a row's coordinates. Unknown features count toward its length, so that a strange row scores low.
func (v *vocabulary) encode(terms []term, f Features) []term {
	terms = append(terms, term{0, bias})
	for i, value := range f.vector[:min(len(f.vector), v.dims)] {
		terms = append(terms, term{int32(1 + i), value * embeddingWeight})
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
