package extsort

import (
	"bufio"
	"container/heap"
	"encoding/binary"
)

// run is a sorted sequence of pairs, in memory or on disk.
type run struct {
	head   Pair
	memory []Pair
	disk   *bufio.Reader
	left   int // pairs still on disk
}

// advance moves head to the next pair, and reports whether there was one.
func (r *run) advance() (bool, error) {
	if len(r.memory) > 0 {
		r.head, r.memory = r.memory[0], r.memory[1:]
		return true, nil
	}
	if r.left == 0 {
		return false, nil
	}
	encoded, err := r.disk.Peek(pairBytes)
	if err != nil {
		return false, err
	}
	r.head = Pair{binary.BigEndian.Uint64(encoded), binary.BigEndian.Uint64(encoded[8:])}
	r.left--
	_, err = r.disk.Discard(pairBytes)
	return true, err
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return compare(h[i].head, h[j].head) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }
func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func merge(runs []*run, yield func(Pair, error) bool) error {
	var open runHeap
	for _, r := range runs {
		more, err := r.advance()
		if err != nil {
			return err
		}
		if more {
			heap.Push(&open, r)
		}
	}
	for len(open) > 0 && yield(open[0].head, nil) {
		more, err := open[0].advance()
		switch {
		case err != nil:
			return err
		case more:
			heap.Fix(&open, 0)
		default:
			heap.Pop(&open)
		}
	}
	return nil
}
