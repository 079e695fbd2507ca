package document

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/text"
)

// Unknown is a key that no field takes.
type Unknown struct {
	// Path is that of the mapping that holds Key.
	Path, Key string
	// Nearest is the field that Key may be a misspelling of, or "".
	Nearest string
	// Err says so, and suggests a field.
	Err error
}

// Options adjust Decode.
type Options struct {
	// Aliases gives, for a struct type, other names of its fields.
	Aliases map[reflect.Type]map[string]string
	// Unknown decides about an unknown key. Without it each one is an error.
	Unknown func(Unknown) error
}

// Decode fills the struct that target points to, by its json tags. A field that
// is absent or null keeps its value, so one document can be laid over another.
// The error is a Fault, for Locate. No library decoder gives the line and the path of
// each fault in both JSON and YAML, takes aliases, and leaves secrets out of its messages.
func (d *Document) Decode(target any, options Options) error {
	if d.Root.Kind == Null {
		return nil
	}
	return options.decode("", d.Root, reflect.ValueOf(target).Elem())
}

func (o Options) decode(path string, n *Node, into reflect.Value) error {
	if into.Type() == reflect.TypeFor[json.RawMessage]() {
		into.SetBytes(n.appendJSON(nil, asWritten))
		return nil
	}
	switch into.Kind() {
	case reflect.Pointer:
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		return o.decode(path, n, into.Elem())
	case reflect.Struct:
		return o.decodeStruct(path, n, into)
	case reflect.Map:
		return o.decodeMap(path, n, into)
	case reflect.Slice:
		if n.Kind != List {
			return Under(path, mistyped(n, "a list", "write its entries as [a, b]"))
		}
		into.Set(reflect.MakeSlice(into.Type(), len(n.Children), len(n.Children)))
		for i, child := range n.Children {
			if err := o.decode(Index(path, i), child, into.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
	return Under(path, decodeScalar(n, into))
}

// Fields lists a struct's fields in order, each named as its json tag has it.
// Those of embedded structs count as its own.
func Fields(structType reflect.Type) (fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(structType) {
		if field.Name, _, _ = strings.Cut(field.Tag.Get("json"), ","); field.Name != "" && field.Name != "-" {
			fields = append(fields, field)
		}
	}
	return fields
}

func (o Options) decodeStruct(path string, n *Node, into reflect.Value) error {
	fields := Fields(into.Type())
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	if n.Kind != Mapping {
		return Under(path, mistyped(n, "a mapping", `write "name: value" for any of `+text.List(names, 12)))
	}
	for _, member := range n.Children {
		name := member.Key
		if meant, isAlias := o.Aliases[into.Type()][name]; isAlias {
			if n.Get(meant) != nil {
				return Faultf(join(path, name), "this is another name for %s, which is given too; remove one of them", meant)
			}
			name = meant
		}
		var err error
		if at := slices.Index(names, name); at < 0 {
			err = o.unknown(path, member, names)
		} else if member.Kind != Null {
			err = o.decode(join(path, member.Key), member, into.FieldByIndex(fields[at].Index))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o Options) unknown(path string, member *Node, names []string) error {
	key, fix := member.Key, text.Suggest(member.Key, names)
	longer := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains("_"+name+"_", "_"+key+"_") })
	if len(longer) > 0 {
		fix = `did you mean "` + strings.Join(longer, `" or "`) + `"?`
	}
	err := Under(path, faultOn(member.Line, "unknown field %q; %s", text.Clip(key, 80), fix))
	if o.Unknown == nil {
		return err
	}
	return o.Unknown(Unknown{path, key, text.Nearest(key, names), err})
}

func (o Options) decodeMap(path string, n *Node, into reflect.Value) error {
	if n.Kind != Mapping {
		return Under(path, mistyped(n, "a mapping", `write its entries as "name: value"`))
	}
	if into.IsNil() {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for _, member := range n.Children {
		value := reflect.New(into.Type().Elem()).Elem()
		if value.Kind() == reflect.String && (member.Kind == Bare || member.Kind == Null && !member.fromJSON) {
			// A variable's value is text, whatever it looks like, and may be empty.
			value.SetString(member.Text)
		} else if err := o.decode(join(path, member.Key), member, value); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(member.Key), value)
	}
	return nil
}

func decodeScalar(n *Node, into reflect.Value) error {
	if custom, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok && n.isScalar() {
		return custom.UnmarshalText([]byte(n.Text))
	}
	flag, isFlag := n.boolean()
	switch into.Kind() {
	case reflect.String:
		if !n.isScalar() || isFlag && n.fromJSON {
			return mistyped(n, "text", "put it in quotes")
		}
		into.SetString(n.Text)
		return nil
	case reflect.Bool:
		if !isFlag {
			return mistyped(n, "true or false", "write one of the two, without quotes")
		}
		into.SetBool(flag)
		return nil
	}
	return decodeNumber(n, into)
}

func decodeNumber(n *Node, into reflect.Value) error {
	number, ok := n.number()
	if !ok {
		return mistyped(n, "a number", "write it like 1500 or 0.5, without quotes, commas or a unit")
	}
	if custom, ok := into.Addr().Interface().(json.Unmarshaler); ok {
		return custom.UnmarshalJSON([]byte(number))
	}
	outOfRange := fmt.Errorf("%s is out of range", text.Clip(number, 40))
	rough, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return outOfRange
	}
	if into.CanFloat() {
		into.SetFloat(rough)
		return nil
	}
	exact, _, err := big.ParseFloat(number, 10, 128, big.ToNearestEven)
	if err != nil || !exact.IsInt() {
		return fmt.Errorf("must be a whole number, not %s", text.Clip(number, 40))
	}
	whole, accuracy := exact.Int64()
	if accuracy != big.Exact || into.OverflowInt(whole) {
		return outOfRange
	}
	into.SetInt(whole)
	return nil
}

// mistyped shows a scalar only where a scalar belongs: a line of text in place
// of a list or a mapping may hold a secret.
func mistyped(n *Node, wanted, fix string) error {
	got := [...]string{Null: "empty", Quoted: "text", Bare: "a single value", List: "a list", Mapping: "a mapping"}[n.Kind]
	if n.isScalar() && wanted != "a list" && wanted != "a mapping" {
		if got = text.Line(n.Text, 40); n.Kind == Quoted {
			got = "the text " + strconv.Quote(got)
		}
	}
	return faultOn(n.Line, "must be %s, not %s; %s", wanted, got, fix)
}
