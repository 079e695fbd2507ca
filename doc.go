// Package tranche runs a pipeline of Go code and model calls over many records:
// resumable after a crash at any step, inside a budget, and with every version
// of every record kept.
//
// A record is a value of your own type, stored as a JSON object. A [Pipeline]
// lists the steps that each record goes through. [Open] joins a pipeline to a
// store and a model as a [Batch], to which [Batch.Add] gives a [Task] for each
// record. [Batch.Run] does whatever is left to do, so a program resumes by being
// run again.
//
// Models come from the packages under [github.com/tranche/tranche/model],
// and [github.com/tranche/tranche/model/modeltest] has a fake one for tests.
// The tranche command reads and controls the batches in a program's store.
//
// Later versions may add fields to structs and values to sets of constants, here
// and under model. Name the fields in literals, and give switches a default.
package tranche
