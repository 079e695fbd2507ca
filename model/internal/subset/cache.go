package subset

import (
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

const mostCached = 64

// Format is how a request asks for answers that fit a schema.
type Format struct {
	// Wire is for the provider's own field. It is empty when the provider cannot help.
	Wire string
	// Note is for the system text. It is empty when the model sees Wire.
	Note string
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
	if c.formats == nil || len(c.formats) >= mostCached {
		c.formats = map[string]Format{}
	}
	c.formats[string(schema)] = format
	return format, nil
}

// Note tells a model in words to follow a schema.
func Note(schema string) string {
	return "Give your final answer as one JSON value, with no other text, that fits this JSON Schema:\n" + schema
}
