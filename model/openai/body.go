package openai

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// body is a request being written. Appending costs a fraction of marshalling.
type body struct {
	data  []byte
	extra map[string]json.RawMessage
}

// newBody opens the request's object, with room for all of it.
func (a *adapter) newBody(request *model.Request, format subset.Format) body {
	size := 0
	for text := range wire.Texts(request) {
		size += len(text) + len(text)/16 + 32
	}
	for _, extra := range request.Params.Extra {
		size += len(extra) + 32
	}
	for i := range request.Messages {
		for _, file := range request.Messages[i].Attachments {
			size += base64.StdEncoding.EncodedLen(len(file.Data)) + 200
		}
	}
	b := body{data: make([]byte, 0, size+len(format.Wire)+len(format.Note)+len(a.model)+128), extra: request.Params.Extra}
	b.raw(`{"model":`).text(a.model)
	return b
}

func (b *body) raw(json string) *body {
	b.data = append(b.data, json...)
	return b
}

func (b *body) text(s string) *body {
	b.data = record.AppendString(b.data, s)
	return b
}

func (b *body) number(n int) {
	b.data = strconv.AppendInt(b.data, int64(n), 10)
}

// item starts an element of the array being written.
func (b *body) item(json string) *body {
	if b.data[len(b.data)-1] != '[' {
		b.data = append(b.data, ',')
	}
	return b.raw(json)
}

// setting writes a field of the request, unless an extra parameter replaces it.
func (b *body) setting(name, json string) {
	if _, replaced := b.extra[name]; !replaced {
		b.raw(`,"`).raw(name).raw(`":`).raw(json)
	}
}

func (b *body) dataURL(file model.Attachment) *body {
	b.raw(`"data:`).raw(file.MediaType).raw(";base64,")
	b.data = base64.StdEncoding.AppendEncode(b.data, file.Data)
	return b.raw(`"`)
}

// system writes the shared texts as one message, since many chat templates take only one.
func (b *body) system(texts []string, partType, cacheMark string) {
	if len(texts) == 0 {
		return
	}
	b.item(`{"role":"system","content":`)
	if cacheMark != "" {
		b.raw(`[{"type":"`).raw(partType).raw(`","text":`)
	}
	b.text(texts[0])
	for _, text := range texts[1:] {
		// The two quotes that meet become the blank line between the texts.
		b.data = append(b.data[:len(b.data)-1], `\n\`...)
		joint := len(b.data)
		b.text(text).data[joint] = 'n'
	}
	if cacheMark != "" {
		b.raw(cacheMark).raw("}]")
	}
	b.raw("}")
}

func (b *body) function(tool model.Tool) *body {
	b.raw(`"name":`).text(tool.Name).raw(`,"description":`).text(tool.Description)
	return b.raw(`,"parameters":`).raw(string(wire.Parameters(tool)))
}

// routing writes what OpenRouter needs to know before it chooses a vendor.
func (b *body) routing(request *model.Request) {
	// It would otherwise cut the middle out of a prompt that a small context cannot hold.
	b.setting("plugins", `[{"id":"context-compression","enabled":false}]`)
	if limit := request.MaxPrice; limit != nil {
		b.nested("provider", "max_price", record.Value(`{"prompt":`+decimal(limit.Input)+`,"completion":`+decimal(limit.Output)+`}`))
	}
}

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// finish writes what Chat Completions and Responses name alike, and closes the request.
func (b *body) finish(request *model.Request, how requestOptions) []byte {
	if request.Stream {
		b.raw(`,"stream":true`)
	}
	if how.streamOptions {
		b.setting("stream_options", `{"include_usage":true}`)
	}
	if request.Flex {
		b.setting("service_tier", `"flex"`)
	}
	if how.router {
		b.routing(request)
	}
	if len(request.Tools) > 0 && request.NoToolCalls {
		b.raw(`,"tool_choice":"none"`)
	}
	if t := request.Params.Temperature; t != nil {
		b.setting("temperature", decimal(*t))
	}
	// OpenAI's own breakpoint follows the row's text. Writing that to the cache
	// costs more than plain input, and pays only if the conversation goes on.
	if how.cacheMark == openAIMark && len(request.Tools) == 0 {
		b.setting("prompt_cache_options", `{"mode":"explicit"}`)
	}
	return b.close(request)
}

// close writes the extra parameters, and closes the request.
func (b *body) close(request *model.Request) []byte {
	if len(b.extra) > 0 {
		for _, name := range slices.Sorted(maps.Keys(b.extra)) {
			if value := b.extra[name]; string(value) != "null" && wire.Applies(name, request) {
				b.data = append(b.raw(",").text(name).raw(":").data, value...)
			}
		}
	}
	return b.raw("}").data
}

// nested writes a field inside an object of the request, to which an extra parameter may add.
func (b *body) nested(object, name string, value record.Value) {
	fields := record.Parse(b.extra[object])
	if _, replaced := fields.Get(name); !replaced {
		fields.Set(name, value)
	}
	b.raw(`,"`).raw(object).raw(`":`).raw(string(fields.JSON()))
	b.extra = maps.Clone(b.extra)
	delete(b.extra, object)
}
