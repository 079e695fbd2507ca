package chat

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	unsupportedParameter = "unsupported_parameter"
	modelNotFound        = "model_not_found"
)

// providerStatus finds the status in the words of a model.Error.
var providerStatus = regexp.MustCompile(`(?:^|: )HTTP ([45]\d\d): `)

// Failure is why a line has no completion, in the terms of OpenAI's errors.
type Failure struct {
	Status  int    `json:"status"`
	Code    string `json:"code"`
	Param   string `json:"param,omitempty"`
	Message string `json:"message"`
	// Cause is the code of the item's fault.
	Cause string `json:"-"`
}

// BadModel is the failure of a line whose model is unknown, or has no key or no price.
func BadModel(err error) *Failure {
	return &Failure{Status: http.StatusNotFound, Code: modelNotFound, Param: "model", Message: err.Error(), Cause: job.InvalidRow}
}

// Failed words a fault that a line met in its call.
func Failed(fault job.Fault) *Failure {
	f := &Failure{Status: http.StatusBadRequest, Code: fault.Code, Message: fault.Message, Cause: fault.Code}
	switch fault.Code {
	case job.TooLarge:
		f.Code = "context_length_exceeded"
	case job.ContentFiltered:
		f.Code = "content_filter"
	case job.Timeout:
		f.Status = http.StatusGatewayTimeout
	case job.ProviderError, job.InvalidJSON, job.SchemaMismatch:
		f.Status = http.StatusBadGateway
	}
	// The message of an invalid answer may quote the model.
	if status := providerStatus.FindStringSubmatch(fault.Message); status != nil && fault.Code != job.InvalidJSON && fault.Code != job.SchemaMismatch {
		f.Status, _ = strconv.Atoi(status[1]) // They are digits.
	}
	if f.Status == http.StatusNotFound {
		f.Code, f.Param = modelNotFound, "model"
	}
	return f
}

// Output is what a failed item keeps in place of an answer.
func (f *Failure) Output() record.Record {
	encoded, _ := json.Marshal(f) // It holds only strings and a number.
	return record.Parse(encoded)
}

// FailureOf undoes Output, for an item with this fault.
func FailureOf(output []byte, fault job.Fault) *Failure {
	f := &Failure{}
	if err := json.Unmarshal(output, f); err != nil || f.Status == 0 {
		return Failed(fault)
	}
	return f
}
