package ledger

import (
	"encoding/binary"
	"time"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

// Tally is an amount spent or reserved.
type Tally struct {
	Input      int64         `json:"input,omitempty"`
	Output     int64         `json:"output,omitempty"`
	CacheRead  int64         `json:"cache_read,omitempty"`
	CacheWrite int64         `json:"cache_write,omitempty"`
	Calls      int64         `json:"calls,omitempty"`
	Time       time.Duration `json:"time,omitempty"`
	// Cost and CacheSaving are in billionths of a dollar.
	Cost        int64 `json:"cost,omitempty"`
	CacheSaving int64 `json:"cache_saving,omitempty"`
	// Unpriced counts the calls whose cost is unknown.
	Unpriced int64 `json:"unpriced,omitempty"`
}

// fields lists the parts in their stored order. New ones go at the end.
func (t *Tally) fields() [9]*int64 {
	return [...]*int64{&t.Input, &t.Output, &t.Calls, (*int64)(&t.Time), &t.Cost, &t.Unpriced, &t.CacheRead, &t.CacheWrite, &t.CacheSaving}
}

func (t *Tally) combine(other Tally, by func(ours, theirs int64) int64) {
	theirs := other.fields()
	for i, ours := range t.fields() {
		*ours = by(*ours, *theirs[i])
	}
}

// Add adds other to t.
func (t *Tally) Add(other Tally) { t.combine(other, func(a, b int64) int64 { return a + b }) }

func (t *Tally) subtract(other Tally) { t.combine(other, func(a, b int64) int64 { return a - b }) }

// Less returns what t has beyond other.
func (t Tally) Less(other Tally) Tally {
	t.subtract(other)
	return t
}

// Tokens is input and output together.
func (t Tally) Tokens() int64 { return t.Input + t.Output }

// Dollars is the cost, or nil if any of it is unknown.
func (t Tally) Dollars() *price.USD {
	if t.Unpriced > 0 {
		return nil
	}
	return new(price.USD(t.Cost))
}

// Usage returns the tally as users see it.
func (t Tally) Usage() job.Usage {
	return job.Usage{
		InputTokens: t.Input, OutputTokens: t.Output, CacheReadTokens: t.CacheRead, CacheWriteTokens: t.CacheWrite,
		Tokens: t.Tokens(), ModelCalls: t.Calls, ActiveSeconds: t.Time.Round(time.Millisecond).Seconds(), CostUSD: t.Dollars(),
	}
}

// Unconfirmed returns a tally of reservations as users see it.
func (t Tally) Unconfirmed() job.Unconfirmed {
	return job.Unconfirmed{Tokens: t.Tokens(), ModelCalls: t.Calls, CostUSD: t.Dollars()}
}

// billable leaves out time, which no provider charges for.
func (t Tally) billable() Tally {
	t.Time = 0
	return t
}

// appendNumbers writes a count and that many varints, less any zeros at the
// end. Numbers that SQL never looks at are packed so, since each column costs
// every call a bound parameter.
func appendNumbers(out []byte, numbers []*int64) []byte {
	for len(numbers) > 0 && *numbers[len(numbers)-1] == 0 {
		numbers = numbers[:len(numbers)-1]
	}
	out = append(out, byte(len(numbers)))
	for _, number := range numbers {
		out = binary.AppendVarint(out, *number)
	}
	return out
}

// readNumbers undoes appendNumbers and returns what follows.
func (s *session) readNumbers(data []byte, numbers []*int64) []byte {
	if len(data) == 0 {
		return nil
	}
	count, data := int(data[0]), data[1:]
	for i := range count {
		number, size := binary.Varint(data)
		if size <= 0 || i >= len(numbers) {
			s.fail(errDamaged)
			return nil
		}
		*numbers[i], data = number, data[size:]
	}
	return data
}

func (t Tally) appendTo(out []byte) []byte {
	fields := t.fields()
	return appendNumbers(out, fields[:])
}

func (t Tally) packed() []byte {
	if t == (Tally{}) {
		return nil
	}
	return t.appendTo(make([]byte, 0, 24))
}

func (s *session) readTally(data []byte, into *Tally) []byte {
	fields := into.fields()
	return s.readNumbers(data, fields[:])
}
