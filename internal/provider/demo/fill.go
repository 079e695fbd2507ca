package demo

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/schema"
)

const (
	// Below shallow, a value is the least that fits, so that recursion ends.
	shallow, deepest = 4, 40
	// maxValues bounds the work that a schema can ask for.
	maxValues = 20_000
)

// filler makes one value that fits a schema.
type filler struct {
	root   gjson.Result
	random *rand.Rand
	room   int
	// asked is the prompt, or a row's line of a pack.
	asked string
}

// rules are the schemas that one value must fit together.
type rules []gjson.Result

func (r rules) all(keyword string) []gjson.Result {
	var found []gjson.Result
	for _, schema := range r {
		if value := schema.Get(keyword); value.Exists() {
			found = append(found, value)
		}
	}
	return found
}

func (r rules) get(keyword string) gjson.Result {
	if found := r.all(keyword); len(found) > 0 {
		return found[len(found)-1]
	}
	return gjson.Result{}
}

// count returns wanted, moved inside the bounds of two keywords.
func (r rules) count(wanted int, least, most string) int {
	for _, bound := range r.all(most) {
		wanted = min(wanted, int(bound.Int()))
	}
	for _, bound := range r.all(least) {
		wanted = max(wanted, int(bound.Int()))
	}
	return max(0, min(wanted, maxValues))
}

// gather follows references and combinations, choosing one branch of each union.
func (f *filler) gather(found rules, schema gjson.Result, depth int) rules {
	if f.room--; f.room < 0 || len(found) > deepest {
		return found
	}
	found = append(found, schema)
	if ref := schema.Get("$ref"); ref.Exists() {
		found = f.gather(found, f.follow(ref.Str), depth)
	}
	for _, part := range schema.Get("allOf").Array() {
		found = f.gather(found, part, depth)
	}
	for _, union := range []string{"anyOf", "oneOf"} {
		if options := schema.Get(union).Array(); len(options) > 0 {
			found = f.gather(found, f.choose(options, depth), depth)
		}
	}
	return found
}

func (f *filler) choose(options []gjson.Result, depth int) gjson.Result {
	if depth > shallow {
		if at := slices.IndexFunc(options, func(option gjson.Result) bool { return !strings.Contains(option.Raw, `"$ref"`) }); at >= 0 {
			return options[at]
		}
	}
	filled := slices.DeleteFunc(slices.Clone(options), func(option gjson.Result) bool { return option.Get("type").Str == "null" })
	if len(filled) > 0 && depth <= shallow {
		options = filled
	}
	return options[f.random.IntN(len(options))]
}

func (f *filler) follow(ref string) gjson.Result {
	node := f.root
	pointer, _ := url.PathUnescape(ref)
	for _, step := range strings.Split(pointer, "/")[1:] {
		node = node.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(step)))
	}
	return node
}

func (f *filler) value(schema gjson.Result, depth int) record.Value {
	return f.fit(rules{schema}, depth, 0)
}

// fit makes a value for all of schemas. Values of different rank differ where they can.
func (f *filler) fit(schemas rules, depth, rank int) record.Value {
	var r rules
	for _, schema := range schemas {
		r = f.gather(r, schema, depth)
	}
	if f.room < 0 || depth > deepest {
		return record.Null
	}
	if only := r.get("const"); only.Exists() {
		return record.Value(only.Raw)
	}
	if choices := r.get("enum").Array(); len(choices) > 0 {
		return record.Value(choices[f.random.IntN(len(choices))].Raw)
	}
	switch kind := kindOf(r, depth); kind {
	case "object":
		return f.object(r, depth+1)
	case "array":
		return f.array(r, depth+1)
	case "integer", "number":
		return f.number(r, kind == "integer")
	case "boolean":
		return record.Value(strconv.FormatBool(f.random.IntN(2) == 0))
	case "null":
		return record.Null
	}
	return record.String(f.text(r, rank))
}

func kindOf(r rules, depth int) string {
	kind := ""
	for _, option := range r.get("type").Array() {
		if kind == "" || (kind == "null") == (depth <= shallow) {
			kind = option.Str
		}
	}
	switch {
	case kind != "":
		return kind
	case r.get("properties").Exists(), r.get("required").Exists():
		return "object"
	case r.get("items").Exists(), r.get("prefixItems").Exists():
		return "array"
	case r.get("minimum").Exists(), r.get("maximum").Exists():
		return "number"
	}
	return "string"
}

func (f *filler) object(r rules, depth int) record.Value {
	var names []string
	required := map[string]bool{}
	for _, properties := range r.all("properties") {
		for name, property := range properties.ForEach {
			if property.Type != gjson.False {
				names = append(names, name.Str)
			}
		}
	}
	for _, list := range r.all("required") {
		for _, name := range list.Array() {
			names, required[name.Str] = append(names, name.Str), true
		}
	}
	for n := len(names); n < r.count(0, "minProperties", "maxProperties"); n++ {
		names = append(names, "placeholder_"+strconv.Itoa(n+1))
	}
	optional := r.count(len(names), "minProperties", "maxProperties") - len(required)
	var out record.Record
	for _, name := range names {
		if _, done := out.Get(name); done || f.room < 0 {
			continue
		}
		if !required[name] {
			if optional <= 0 || depth > shallow || name == schema.UnableField {
				continue
			}
			optional--
		}
		schemas := r.all("properties." + gjson.Escape(name))
		if len(schemas) == 0 {
			schemas = r.all("additionalProperties")
		}
		out = append(out, record.Field{Name: name, Value: f.fit(schemas, depth, 0)})
	}
	return record.Value(out.JSON())
}

func (f *filler) array(r rules, depth int) record.Value {
	fixed, rest := r.get("prefixItems").Array(), r.all("items")
	if tuple := r.get("items"); tuple.IsArray() {
		fixed, rest = tuple.Array(), nil
	}
	wanted := max(len(fixed), 1)
	if depth > shallow {
		wanted = len(fixed)
	}
	var items []string
	for at := range r.count(wanted, "minItems", "maxItems") {
		schemas := append(slices.Clip(rest), r.all("contains")...)
		if at < len(fixed) {
			schemas = fixed[at : at+1]
		}
		item := string(f.fit(schemas, depth, at))
		for r.get("uniqueItems").Bool() && f.room > 0 && slices.Contains(items, item) {
			item = string(f.fit(schemas, depth, at+f.random.IntN(1000)))
			f.room--
		}
		items = append(items, item)
	}
	return record.Value("[" + strings.Join(items, ",") + "]")
}
