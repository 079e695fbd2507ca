// Package embedding is the interface to providers' embedding models, and the form in which their vectors are kept.
package embedding

import (
	"context"
	"math"

	"github.com/tranche/tranche/model"
)

// Providers names those that serve embeddings, for messages.
const Providers = "an OpenAI-compatible server, azure, ollama, gemini, vertex or bedrock"

const (
	// MaxTexts is the least of the providers' limits on the texts of a call.
	MaxTexts = 96
	// MaxBytes is the least of their limits on one text.
	MaxBytes = 2000
	// maxDimensions keeps the classifier's work in bounds.
	maxDimensions = 512
)

// Model is implemented by the adapters that can embed.
type Model interface {
	// Embed sends texts once, and returns a vector for each. Faults are as for Generate.
	Embed(ctx context.Context, texts []string) ([][]float32, *model.Response, error)
	// TextsPerCall is at most MaxTexts.
	TextsPerCall() int
}

// Pack returns a vector's direction, in a byte for each dimension. A long one is folded with
// fixed random signs, which keeps the angles between vectors nearly as they were.
func Pack(vector []float32) []byte {
	folded, largest := make([]float64, min(len(vector), maxDimensions)), 0.0
	for i, value := range vector {
		if mixed := uint32(i) * 0x9e3779b1; i >= maxDimensions && (mixed^mixed>>15)*0x85ebca6b>>31 == 1 {
			value = -value
		}
		folded[i%maxDimensions] += float64(value)
	}
	for _, value := range folded {
		largest = max(largest, math.Abs(value))
	}
	packed := make([]byte, len(folded))
	for i := 0; i < len(folded) && largest > 0; i++ {
		packed[i] = byte(int8(math.Round(folded[i] / largest * 127)))
	}
	return packed
}

// Unpack returns a vector of length 1, or nil if there is no direction.
func Unpack(packed []byte) []float32 {
	squares := 0
	for _, b := range packed {
		squares += int(int8(b)) * int(int8(b))
	}
	if squares == 0 {
		return nil
	}
	vector, scale := make([]float32, len(packed)), float32(1/math.Sqrt(float64(squares)))
	for i, b := range packed {
		vector[i] = float32(int8(b)) * scale
	}
	return vector
}
