package subset

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

const maxCached = 64

// Format is how a request asks for answers that fit a schema.
type Format struct {
	// Wire is for the provider's own field. It is empty when the provider cannot help.
	Wire string
	// Note is for the system text. It is empty when the model sees Wire.
	Note string
	// Warning is set when the provider has refused the schema.
	Warning string
}

// Cache works out the Format of each distinct schema once.
type Cache struct {
	// Plan is given a schema as compact JSON.
	Plan func(schema string) Format

	mutex   sync.RWMutex
	formats map[string]Format
}

// Prepare checks a request and returns its format, which is empty for free text.
func (c *Cache) Prepare(request *model.Request, traits *model.Traits) (Format, error) {
	if err := wire.Check(request, traits); err != nil {
		return Format{}, err
	}
	schema := request.Schema
	if len(schema) == 0 {
		return Format{}, nil
	}
	c.mutex.RLock()
	format, ok := c.formats[string(schema)]
	c.mutex.RUnlock()
	if ok {
		return format, nil
	}
	compact := jsontext.Value(schema).Clone()
	if err := compact.Compact(); err != nil {
		return Format{}, wire.Misconfigured("the output schema is not valid JSON: %v", err)
	}
	format = c.Plan(string(compact))
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if known, ok := c.formats[string(schema)]; ok {
		return known, nil
	}
	if c.formats == nil || len(c.formats) >= maxCached {
		c.formats = map[string]Format{}
	}
	c.formats[string(schema)] = format
	return format, nil
}

var (
	aboutSchemas = regexp.MustCompile(`(?i)schema|grammar|too many states|structured.?output|guided.?(json|decoding)|json mode|` +
		`response.?format|text\.format|output_?config|response_?mime`)
	// aboutTools is a complaint about the schema of a tool's arguments.
	aboutTools = regexp.MustCompile(`(?i)for function|tools[.\[]|function_?declarations`)
)

// Settle learns from the outcome of a call that was sent with a format. A schema that the
// provider refuses goes in the prompt from then on, so the fault becomes one that resending cures.
func (c *Cache) Settle(request *model.Request, format Format, response *model.Response, err error) {
	if err == nil {
		response.Warning = cmp.Or(response.Warning, format.Warning)
		return
	}
	fault, ok := errors.AsType[*model.Error](err)
	if !ok || format.Wire == "" || !refusesSchema(request, fault) {
		return
	}
	compact := jsontext.Value(request.Schema).Clone()
	_ = compact.Compact() // Prepare has read it.
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.formats[string(request.Schema)] = Format{
		Note:    Note(string(compact)),
		Warning: "the provider refused the output schema, so it goes in the prompt; answers are still checked against it (" + text.Line(fault.Message, 200) + ")",
	}
	fault.Fault = model.Transient
}

func refusesSchema(request *model.Request, fault *model.Error) bool {
	said := fault.Message + " " + gjson.GetBytes(fault.Raw, "error.param").Str
	// Servers that decode by grammar answer 500 when they cannot build one.
	refusal := fault.Fault == model.Misconfigured || fault.Fault == model.Rejected || fault.Status == http.StatusInternalServerError
	if !refusal || fault.Status == 0 || fault.MaybeBilled || aboutTools.MatchString(said) {
		return false
	}
	// Gemini often says no more than this of a schema that is too complex, but also of a damaged file.
	if fault.Message == "Request contains an invalid argument." {
		return !slices.ContainsFunc(request.Messages, func(m model.Message) bool { return len(m.Attachments) > 0 })
	}
	return aboutSchemas.MatchString(said)
}

// Note tells a model in words to follow a schema.
func Note(schema string) string {
	return "Give your final answer as one JSON value, with no other text, that fits this JSON Schema:\n" + schema
}
