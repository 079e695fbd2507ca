package tranche_test

import (
	"strconv"
	"testing"

	"github.com/tranche/tranche"
)

// BenchmarkTask adds and runs tasks of a Go step and an agent step, whose model answers at once.
func BenchmarkTask(b *testing.B) {
	p := pipelineOf(mark("a"))
	p.Agent("ask", tranche.Prompt{Template: "Rate {id}", Schema: "note, score: int"})
	batch, err := tranche.Open(b.Context(), tranche.Config[card]{
		Name: "cards", Pipeline: p, RecordID: func(c card) string { return c.ID }, StorePath: b.TempDir(), Concurrency: 256,
		Model: answering(func(string) string { return `{"note": "Fine", "score": 3}` }),
	})
	if err != nil {
		b.Fatal(err)
	}
	defer batch.Close()
	cards := make([]card, b.N)
	for i := range cards {
		cards[i].ID = strconv.Itoa(i)
	}
	b.ResetTimer()
	if err := batch.Add(b.Context(), cards...); err != nil {
		b.Fatal(err)
	}
	if err := batch.Run(b.Context(), nil); err != nil {
		b.Fatal(err)
	}
}
