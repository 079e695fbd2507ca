package subset

import (
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

const (
	bounds = numberBounds + " minLength maxLength pattern format minItems maxItems uniqueItems"
	// shaping keywords have no counterpart in any provider's subset.
	shaping = "allOf not if then else dependencies dependentRequired dependentSchemas patternProperties propertyNames " +
		"minProperties maxProperties prefixItems contains unevaluatedItems unevaluatedProperties $dynamicRef $recursiveRef"
	deepest = 64
)

// reducer walks one schema.
type reducer struct {
	Dialect
	size
	failed bool
	root   gjson.Result
	// within is the definition being walked, and refs what each one refers to.
	within  string
	refs    map[string][]string
	nesting int
}

// Reduce returns the schema in this dialect, or "" if it cannot be put in it.
func (d Dialect) Reduce(schema string) string {
	r := reducer{Dialect: d, root: gjson.Parse(schema), within: "#", refs: map[string][]string{}}
	reduced := r.schema(r.root, 0)
	r.rootObject = IsObject(schema)
	r.recursive = r.loops("#", map[string]bool{})
	if r.failed || !d.fits(&r.size) {
		return ""
	}
	return string(reduced)
}

// IsObject reports whether a schema's root is plainly an object, as most providers require.
func IsObject(schema string) bool {
	root := gjson.Parse(schema)
	return typeOf(root) == `"object"` && !root.Get("anyOf").Exists() && !root.Get("oneOf").Exists() && !root.Get("enum").Exists()
}

// loops reports whether a cycle of references can be reached. open holds true
// for the definitions on the path, and false for those found free of cycles.
func (r *reducer) loops(from string, open map[string]bool) bool {
	if onPath, seen := open[from]; seen {
		return onPath
	}
	open[from] = true
	found := slices.ContainsFunc(r.refs[from], func(to string) bool { return r.loops(to, open) })
	open[from] = false
	return found
}

func (r *reducer) schema(node gjson.Result, depth int) record.Value {
	r.nesting++
	defer func() { r.nesting-- }()
	if r.failed = r.failed || !node.IsObject() || r.nesting > deepest; r.failed {
		return record.Null
	}
	var out record.Record
	var notes []string
	kind := typeOf(node)
	if kind != "" {
		out.Set("type", record.Value(kind))
	}
	for key, value := range node.ForEach {
		switch keyword := key.Str; {
		case keyword == "title", keyword == "description":
			out.Set(keyword, record.String(value.Str))
		case keyword == "enum":
			out.Set("enum", r.enum(value))
		case keyword == "const":
			out.Set("enum", r.enum(gjson.Parse("["+value.Raw+"]")))
		case keyword == "items":
			out.Set("items", r.schema(value, depth+1))
		case keyword == "anyOf", keyword == "oneOf":
			_, twice := out.Get("anyOf")
			r.failed = r.failed || twice || node.Get("properties").Exists()
			out.Set("anyOf", r.options(value, depth))
		case keyword == "$defs", keyword == "definitions":
			r.failed = r.failed || r.nesting > 1 || node.Get("$defs").Exists() && keyword != "$defs"
			out.Set("$defs", r.definitions(value))
		case keyword == "properties" && strings.Contains(kind, `"object"`):
			r.object(node, &out, depth+1)
		case among(keyword, bounds) && r.keeps(keyword, value) && value.Type != gjson.True && value.Type != gjson.False:
			out.Set(keyword, record.Value(value.Raw))
		case among(keyword, bounds):
			notes = append(notes, keyword+": "+value.Raw)
		case among(keyword, shaping), keyword == "$id" && r.nesting > 1:
			r.failed = true
		}
	}
	if len(notes) > 0 {
		out.Set("description", record.String(strings.TrimSpace(node.Get("description").Str+" ("+strings.Join(notes, ", ")+")")))
	}
	return r.complete(node, out, kind)
}

// complete adds a node's reference, and checks that it says what its values are.
func (r *reducer) complete(node gjson.Result, out record.Record, kind string) record.Value {
	_, union := out.Get("anyOf")
	_, listed := out.Get("properties")
	_, items := out.Get("items")
	if ref := node.Get("$ref"); ref.Exists() {
		r.failed = r.failed || union || kind != "" || r.nesting == 1
		if len(out) == 0 {
			return r.reference(ref.Str)
		}
		// Nothing may stand beside a reference.
		out.Set("anyOf", "["+r.reference(ref.Str)+"]")
	} else {
		r.failed = r.failed || kind == "" && !union ||
			strings.Contains(kind, `"object"`) && !listed || strings.Contains(kind, `"array"`) && !items
	}
	if union || strings.HasPrefix(kind, "[") {
		r.unions++
	}
	// Claude refuses choices beside a list of types, also behind a gateway. Every provider takes this form.
	if choices, ok := out.Get("enum"); ok && !union && strings.HasPrefix(kind, "[") {
		out = slices.DeleteFunc(out, func(field record.Field) bool { return field.Name != "title" && field.Name != "description" })
		out.Set("anyOf", r.byType(gjson.Parse(kind), gjson.Parse(string(choices))))
	}
	return record.Value(out.JSON())
}

// byType returns an option for each of the types, with the choices that are of it.
func (r *reducer) byType(kinds, choices gjson.Result) record.Value {
	var options []string
	for _, kind := range kinds.Array() {
		var own []string
		for _, choice := range choices.Array() {
			if of := typeOfValue(choice); of == kind.Raw || of == `"number"` && kind.Str == "integer" && choice.Num == math.Trunc(choice.Num) {
				own = append(own, choice.Raw)
			}
		}
		switch {
		case own == nil:
		case kind.Str == "null":
			options = append(options, `{"type":"null"}`)
		default:
			options = append(options, `{"type":`+kind.Raw+`,"enum":`+string(list(own))+"}")
		}
	}
	r.failed = r.failed || options == nil
	return list(options)
}

func (r *reducer) reference(ref string) record.Value {
	if ref != "#" {
		section, name, _ := strings.Cut(strings.TrimPrefix(ref, "#/"), "/")
		known := among(section, "$defs definitions") && r.root.Get(section+"."+gjson.Escape(name)).Exists()
		r.failed = r.failed || !known || strings.ContainsAny(name, "/~%")
		ref = "#/$defs/" + name
	}
	r.refs[r.within] = append(r.refs[r.within], ref)
	return `{"$ref":` + record.String(ref) + "}"
}

func (r *reducer) definitions(all gjson.Result) record.Value {
	var out record.Record
	for name, definition := range all.ForEach {
		r.within = "#/$defs/" + name.Str
		out = append(out, record.Field{Name: name.Str, Value: r.schema(definition, 1)})
	}
	r.within = "#"
	return record.Value(out.JSON())
}

func (r *reducer) options(all gjson.Result, depth int) record.Value {
	var out []string
	for _, option := range all.Array() {
		out = append(out, string(r.schema(option, depth)))
	}
	return list(out)
}

func (r *reducer) enum(values gjson.Result) record.Value {
	all := values.Array()
	r.enumValues += len(all)
	r.characters += len(values.Raw)
	r.longEnum = r.longEnum || len(all) > 250 && len(values.Raw) > 15_000
	r.failed = r.failed || slices.ContainsFunc(all, func(value gjson.Result) bool { return value.Type == gjson.JSON })
	return record.Value(values.Raw)
}

func (r *reducer) object(node gjson.Result, out *record.Record, depth int) {
	r.depth = max(r.depth, depth)
	unmet := map[string]bool{}
	for _, name := range node.Get("required").Array() {
		unmet[name.Str] = true
	}
	var properties record.Record
	var required []string
	for name, property := range node.Get("properties").ForEach {
		r.properties++
		r.characters += len(name.Str)
		reduced := r.schema(property, depth)
		if unmet[name.Str] || r.allRequired {
			required = append(required, name.Raw)
		}
		if !unmet[name.Str] {
			r.optional++
			if r.allRequired && !allowsNull(property) {
				reduced = `{"anyOf":[` + reduced + `,{"type":"null"}]}`
			}
		}
		delete(unmet, name.Str)
		properties = append(properties, record.Field{Name: name.Str, Value: reduced})
	}
	// An object that is silent about other properties can be closed; one that invites them cannot.
	others := node.Get("additionalProperties")
	shut := others.Raw == "false"
	r.failed = r.failed || len(unmet) > 0 || !shut && (others.Exists() || len(properties) == 0)
	out.Set("properties", record.Value(properties.JSON()))
	out.Set("required", list(required))
	if r.closed || shut {
		out.Set("additionalProperties", "false")
	}
}

func allowsNull(node gjson.Result) bool {
	if values := node.Get("enum"); values.Exists() {
		return slices.ContainsFunc(values.Array(), func(value gjson.Result) bool { return value.Type == gjson.Null })
	}
	return strings.Contains(node.Get("type").Raw, `"null"`) || slices.ContainsFunc(node.Get("anyOf").Array(), allowsNull)
}

// typeOf returns a node's "type" as JSON, inferred where it is only implied.
func typeOf(node gjson.Result) string {
	switch stated := node.Get("type"); {
	case stated.Exists():
		return stated.Raw
	case node.Get("properties").Exists():
		return `"object"`
	case node.Get("items").Exists():
		return `"array"`
	}
	values := node.Get("enum").Array()
	if only := node.Get("const"); only.Exists() {
		values = []gjson.Result{only}
	}
	var kinds []string
	for _, value := range values {
		if kind := typeOfValue(value); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) > 1 {
		return string(list(kinds))
	}
	return strings.Join(kinds, "")
}

func typeOfValue(value gjson.Result) string {
	return map[gjson.Type]string{
		gjson.String: `"string"`, gjson.Number: `"number"`, gjson.True: `"boolean"`, gjson.False: `"boolean"`, gjson.Null: `"null"`,
	}[value.Type]
}

func list(values []string) record.Value { return record.Value("[" + strings.Join(values, ",") + "]") }
