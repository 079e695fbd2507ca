package extsort

import (
	"bufio"
	"encoding/binary"
	"slices"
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

// merge keeps the runs in order of their heads. They are too few to need a heap.
func merge(runs []*run, yield func(Pair, error) bool) error {
	var open []*run
	requeue := func(r *run) error {
		more, err := r.advance()
		if more && err == nil {
			at, _ := slices.BinarySearchFunc(open, r, func(a, b *run) int { return compare(b.head, a.head) })
			open = slices.Insert(open, at, r)
		}
		return err
	}
	for _, r := range runs {
		if err := requeue(r); err != nil {
			return err
		}
	}
	for len(open) > 0 {
		lowest := open[len(open)-1]
		if open = open[:len(open)-1]; !yield(lowest.head, nil) {
			break
		}
		if err := requeue(lowest); err != nil {
			return err
		}
	}
	return nil
}
