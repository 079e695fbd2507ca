package export

import (
	"strconv"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// itemField is a column that follows the input and the output.
type itemField struct {
	name, typeName string
	// appendValue appends the field as JSON.
	appendValue func(out []byte, item *job.Item) []byte
}

func textField(name string, get func(*job.Item) string) itemField {
	return itemField{name, "string", func(out []byte, item *job.Item) []byte {
		if s := get(item); s != "" {
			return record.AppendString(out, s)
		}
		return append(out, record.Null...)
	}}
}

func countField(name string, get func(*job.Item) int64) itemField {
	return itemField{name, "integer", func(out []byte, item *job.Item) []byte { return strconv.AppendInt(out, get(item), 10) }}
}

func faultField(name string, get func(*job.Fault) string) itemField {
	return textField(name, func(item *job.Item) string {
		if item.Error == nil {
			return ""
		}
		return get(item.Error)
	})
}

var itemFields = []itemField{
	textField("item_state", func(i *job.Item) string { return string(i.State) }),
	faultField("item_error", func(f *job.Fault) string { return f.Code + ": " + f.Message }),
	faultField("item_error_code", func(f *job.Fault) string { return f.Code }),
	countField("item_row", func(i *job.Item) int64 { return i.Row }),
	textField("item_key", func(i *job.Item) string { return i.Key }),
	{"item_id", "", func(out []byte, i *job.Item) []byte { return appendRaw(out, i.ID) }},
	countField("item_attempts", func(i *job.Item) int64 { return int64(i.Attempts) }),
	textField("item_model", func(i *job.Item) string { return i.Model }),
	countField("item_input_tokens", func(i *job.Item) int64 { return i.Usage.InputTokens }),
	countField("item_output_tokens", func(i *job.Item) int64 { return i.Usage.OutputTokens }),
	countField("item_cache_read_tokens", func(i *job.Item) int64 { return i.Usage.CacheReadTokens }),
	countField("item_cache_write_tokens", func(i *job.Item) int64 { return i.Usage.CacheWriteTokens }),
	countField("item_tokens", func(i *job.Item) int64 { return i.Usage.Tokens }),
	countField("item_model_calls", func(i *job.Item) int64 { return i.Usage.ModelCalls }),
	{"item_active_seconds", "number", func(out []byte, i *job.Item) []byte { return appendFloat(out, i.Usage.ActiveSeconds) }},
	{"item_cost_usd", "number", func(out []byte, i *job.Item) []byte { return appendCost(out, i.Usage.CostUSD) }},
	textField("item_trace_id", func(i *job.Item) string { return i.TraceID }),
	{"item_artifacts", "json", func(out []byte, i *job.Item) []byte {
		if len(i.Artifacts) == 0 {
			return append(out, record.Null...)
		}
		return appendStrings(out, i.Artifacts)
	}},
	{"item_corrected", "boolean", func(out []byte, i *job.Item) []byte { return strconv.AppendBool(out, i.Corrected) }},
	{"item_model_output", "json", func(out []byte, i *job.Item) []byte { return appendRaw(out, i.ModelOutput) }},
}
