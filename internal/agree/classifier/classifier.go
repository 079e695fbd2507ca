// Package classifier learns a table's labels from its text: a linear support vector
// machine for each label against the rest, over TF-IDF and any embedding.
package classifier

import (
	"context"
	"math"
	"math/rand/v2"
)

const (
	epochs = 4
	// ridge is 1/2C, in the usual notation.
	ridge = 0.5
	// minStep is the least change that is worth its time.
	minStep = 0.06
)

// Example is a row whose answer is known.
type Example struct {
	Features
	// Labels has one for each field.
	Labels []string
}

// Model guesses a label for each field. One goroutine uses it.
type Model struct {
	*vocabulary
	// labels are those of all fields, and ends says where each field's stop.
	labels []string
	ends   []int
	// weights hold, for each coordinate, one for each label.
	weights []float32

	terms  []term
	scores []float32
}

// Train fits a model to at least one example, by coordinate descent on the dual of the squared hinge loss.
func Train(ctx context.Context, examples []Example) (*Model, error) {
	m := &Model{}
	truth := m.numberLabels(examples)
	classes, fields := len(m.labels), len(m.ends)
	m.vocabulary = newVocabulary(examples, classes)
	m.weights, m.scores = make([]float32, m.size*classes), make([]float32, classes)
	duals, signs := make([]float32, len(examples)*classes), make([]float32, classes)
	var steps []term
	chance := rand.New(rand.NewPCG(1, 1))
	for range epochs {
		for _, i := range chance.Perm(len(examples)) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			m.score(examples[i].Features)
			curvature := float32(ridge)
			for _, t := range m.terms {
				curvature += t.value * t.value
			}
			for class := range signs {
				signs[class] = -1
			}
			for _, class := range truth[i*fields:][:fields] {
				signs[class] = 1
			}
			own := duals[i*classes:][:classes]
			steps = steps[:0]
			for class, sign := range signs {
				dual := max(own[class]-(sign*m.scores[class]-1+ridge*own[class])/curvature, 0)
				if step := dual - own[class]; step > minStep || step < -minStep {
					own[class], steps = dual, append(steps, term{int32(class), step * sign})
				}
			}
			m.add(steps)
		}
	}
	return m, nil
}

// numberLabels lists the labels, and returns the number of each example's, field by field.
func (m *Model) numberLabels(examples []Example) []int32 {
	fields := len(examples[0].Labels)
	truth := make([]int32, len(examples)*fields)
	for field := range fields {
		numbers := map[string]int32{}
		for i, e := range examples {
			label := e.Labels[field]
			if _, known := numbers[label]; !known {
				numbers[label], m.labels = int32(len(m.labels)), append(m.labels, label)
			}
			truth[i*fields+field] = numbers[label]
		}
		m.ends = append(m.ends, len(m.labels))
	}
	return truth
}

// add moves some labels' weights along the row that was scored last.
func (m *Model) add(steps []term) {
	for _, t := range m.terms {
		weights := m.weights[int(t.index)*len(m.labels):]
		for _, step := range steps {
			weights[step.index] += step.value * t.value
		}
	}
}

// score sets terms and scores. Scores start at -1, so that a label needs no weight on the rows that are unlike its own.
func (m *Model) score(f Features) {
	m.terms = m.encode(m.terms[:0], f)
	scores, terms := m.scores, m.terms
	for class := range scores {
		scores[class] = -1
	}
	row := func(t term) []float32 { return m.weights[int(t.index)*len(scores):][:len(scores)] }
	// Four terms at a time take half as long.
	for ; len(terms) >= 4; terms = terms[4:] {
		a, b, c, d := row(terms[0]), row(terms[1]), row(terms[2]), row(terms[3])
		p, q, r, s := terms[0].value, terms[1].value, terms[2].value, terms[3].value
		for class := range scores {
			scores[class] += p*a[class] + q*b[class] + r*c[class] + s*d[class]
		}
	}
	for _, t := range terms {
		for class, weight := range row(t) {
			scores[class] += t.value * weight
		}
	}
}

// Predict returns a label for each field, and the least margin by which one of them leads the next.
func (m *Model) Predict(f Features) (labels []string, margin float32) {
	m.score(f)
	margin, from := float32(math.Inf(1)), 0
	for _, end := range m.ends {
		best, next := from, float32(-1)
		for class := from + 1; class < end; class++ {
			if m.scores[class] > m.scores[best] {
				best, next = class, max(m.scores[best], -1)
			} else {
				next = max(next, m.scores[class])
			}
		}
		labels, margin, from = append(labels, m.labels[best]), min(margin, max(m.scores[best]-next, 0)), end
	}
	return labels, margin
}
