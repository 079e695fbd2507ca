package observe

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/tranche/tranche/internal/ledger"
)

// place is where a span stands in an item's history. Ids follow from it, so an
// item that is retried on any host adds to the same trace.
type place struct {
	trace trace.TraceID
	name  string
}

type placeKey struct{}

type derivedIDs struct{}

func (g derivedIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	at, _ := ctx.Value(placeKey{}).(place)
	return at.trace, g.NewSpanID(ctx, at.trace)
}

func (derivedIDs) NewSpanID(ctx context.Context, of trace.TraceID) trace.SpanID {
	at, _ := ctx.Value(placeKey{}).(place)
	sum := sha256.Sum256(append(of[:], at.name...))
	return trace.SpanID(sum[:8])
}

// finished records an item as a span, with one inside it for each model call, tool call and step.
func (t *Tracer) finished(b *ledger.Batch, item *ledger.Item) {
	id, err := trace.TraceIDFromHex(b.TraceID(item.Number))
	if err != nil {
		return
	}
	at := func(ctx context.Context, name string) context.Context {
		return context.WithValue(ctx, placeKey{}, place{id, name})
	}
	ctx := at(context.Background(), fmt.Sprint("item ", item.Entries))
	// A span that is never ended asks the sampler, so that a trace it drops costs no read.
	if _, probe := t.tracer.Start(ctx, "item"); !probe.IsRecording() {
		return
	}
	// A store that is failing is reported by the work itself, and the item still gets its span.
	entries, _ := t.store.Entries(ctx, b, item.Number, 0)
	if item.Redone {
		// What came before a retry or a rewind was sent when the item first ended.
		entries = slices.DeleteFunc(entries, func(e *ledger.Entry) bool { return e.Started.Before(b.UpdatedAt) })
	}
	began := time.Now()
	for _, e := range entries {
		if e.Started.Before(began) {
			began = e.Started
		}
	}
	ctx, root := t.tracer.Start(ctx, "item", trace.WithTimestamp(began), trace.WithAttributes(
		attribute.String("tranche.batch.id", b.ID), attribute.Int64("tranche.item.row", item.Number),
		attribute.String("tranche.item.key", hex.EncodeToString(item.Key[:])), attribute.String("tranche.item.state", string(item.State)),
		attribute.Int64("tranche.item.attempts", item.Attempts),
	))
	for _, e := range entries {
		t.record(at(ctx, fmt.Sprint("entry ", e.Seq)), e)
	}
	if item.Fault != nil {
		markFailed(root, item.Fault.Code)
	}
	root.End()
}

func (t *Tracer) record(ctx context.Context, e *ledger.Entry) {
	name, kind := "step", trace.SpanKindInternal
	facts := []attribute.KeyValue{attribute.Int64("tranche.step", e.Step), attribute.Int64("tranche.attempt", e.Attempt), attribute.String("tranche.state", string(e.State))}
	switch e.Kind {
	case ledger.CallEntry:
		name, kind = "chat "+e.Model, trace.SpanKindClient
		facts = append(facts, attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.request.model", e.Model),
			attribute.Int64("gen_ai.usage.input_tokens", e.Usage.Input), attribute.Int64("gen_ai.usage.output_tokens", e.Usage.Output))
		if cost := e.Usage.Dollars(); cost != nil {
			facts = append(facts, attribute.Float64("tranche.cost_usd", cost.Dollars()))
		}
	case ledger.ToolEntry:
		// The tool's name is left out, since a model can put any text there.
		name, facts = "execute_tool", append(facts, attribute.String("gen_ai.operation.name", "execute_tool"))
	case ledger.StepEntry:
	default:
		return
	}
	_, span := t.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithTimestamp(e.Started), trace.WithAttributes(facts...))
	if e.Outcome != "" && e.Outcome != ledger.Succeeded || slices.Contains([]ledger.State{ledger.Rejected, ledger.Lost, ledger.Failed, ledger.Refused}, e.State) {
		markFailed(span, cmp.Or(e.Outcome, string(e.State)))
	}
	span.End(trace.WithTimestamp(e.Started.Add(e.Took())))
}

// markFailed gives the code alone, because a message may quote a row.
func markFailed(span trace.Span, code string) {
	span.SetAttributes(attribute.String("error.type", code))
	span.SetStatus(codes.Error, code)
}
