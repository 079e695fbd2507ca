package export

import (
	"encoding/json"
	"io"
	"strconv"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

func writeJSONL(w io.Writer, t Table) error {
	var line []byte
	for item, err := range t.Items {
		if err != nil {
			return err
		}
		line = append(appendItem(line[:0], item), '\n')
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// appendItem writes what encoding/json would, several times as fast.
func appendItem(out []byte, item *job.Item) []byte {
	out = strconv.AppendInt(append(out, `{"row":`...), item.Row, 10)
	out = record.AppendString(append(out, `,"item_key":`...), item.Key)
	out = appendRaw(append(out, `,"id":`...), item.ID)
	out = record.AppendString(append(out, `,"state":`...), string(item.State))
	out = appendRaw(append(out, `,"input":`...), item.Input)
	out = appendRaw(append(out, `,"output":`...), item.Output)
	if len(item.Confidence) > 0 {
		out = appendConfidence(append(out, `,"confidence":`...), item.Confidence)
	}
	if out = append(out, `,"error":`...); item.Error == nil {
		out = append(out, record.Null...)
	} else {
		out = record.AppendString(append(out, `{"code":`...), item.Error.Code)
		out = record.AppendString(append(out, `,"message":`...), item.Error.Message)
		out = append(out, '}')
	}
	out = strconv.AppendInt(append(out, `,"attempts":`...), int64(item.Attempts), 10)
	out = record.AppendString(append(out, `,"model":`...), item.Model)
	usage := &item.Usage
	out = strconv.AppendInt(append(out, `,"usage":{"input_tokens":`...), usage.InputTokens, 10)
	out = strconv.AppendInt(append(out, `,"output_tokens":`...), usage.OutputTokens, 10)
	out = strconv.AppendInt(append(out, `,"cache_read_tokens":`...), usage.CacheReadTokens, 10)
	out = strconv.AppendInt(append(out, `,"cache_write_tokens":`...), usage.CacheWriteTokens, 10)
	out = strconv.AppendInt(append(out, `,"tokens":`...), usage.Tokens, 10)
	out = strconv.AppendInt(append(out, `,"model_calls":`...), usage.ModelCalls, 10)
	out = appendFloat(append(out, `,"active_seconds":`...), usage.ActiveSeconds)
	out = appendCost(append(out, `,"cost_usd":`...), usage.CostUSD)
	out = record.AppendString(append(out, `},"trace_id":`...), item.TraceID)
	out = appendStrings(append(out, `,"artifacts":`...), item.Artifacts)
	out = strconv.AppendBool(append(out, `,"reviewed":`...), item.Reviewed)
	out = strconv.AppendBool(append(out, `,"corrected":`...), item.Corrected)
	return append(appendRaw(append(out, `,"model_output":`...), item.ModelOutput), '}')
}

func appendConfidence(out []byte, confidence job.Confidence) []byte {
	encoded, _ := json.Marshal(confidence) // Its numbers are finite.
	return append(out, encoded...)
}

func appendRaw(out, value []byte) []byte {
	if len(value) == 0 {
		return append(out, record.Null...)
	}
	return append(out, value...)
}

func appendFloat(out []byte, f float64) []byte { return strconv.AppendFloat(out, f, 'f', -1, 64) }

// appendCost is exact below a million dollars, where billionths have 15 digits.
func appendCost(out []byte, cost *price.USD) []byte {
	if cost == nil {
		return append(out, record.Null...)
	}
	return appendFloat(out, cost.Dollars())
}

func appendStrings(out []byte, list []string) []byte {
	out = append(out, '[')
	for i, s := range list {
		if i > 0 {
			out = append(out, ',')
		}
		out = record.AppendString(out, s)
	}
	return append(out, ']')
}
