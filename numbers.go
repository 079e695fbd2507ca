package tranche

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// unmarshal is json.Unmarshal, except that an any keeps a whole number that a float64 would round.
func unmarshal(data []byte, into any) error {
	if !hasLongNumber(data) {
		return json.Unmarshal(data, into)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(into)
	narrowNumbers(reflect.ValueOf(into))
	return err
}

// hasLongNumber looks for more digits in a row than a float64 always holds.
func hasLongNumber(data []byte) bool {
	digits := 0
	for _, c := range data {
		if digits++; c < '0' || c > '9' {
			digits = 0
		} else if digits > 15 {
			return true
		}
	}
	return false
}

// narrowNumbers replaces each json.Number that an any holds.
func narrowNumbers(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		if number, ok := reflect.TypeAssert[json.Number](v); ok && v.CanSet() && v.NumMethod() == 0 {
			v.Set(reflect.ValueOf(narrow(number)))
		} else {
			narrowNumbers(v.Elem())
		}
	case reflect.Pointer:
		narrowNumbers(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous && value.Kind() == reflect.Struct {
				narrowNumbers(value)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			narrowNumbers(v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			settable := reflect.New(value.Type()).Elem()
			settable.Set(value)
			narrowNumbers(settable)
			v.SetMapIndex(key, settable)
		}
	}
}

func narrow(number json.Number) any {
	rounded, _ := number.Float64()
	if strings.ContainsAny(string(number), ".eE") || max(rounded, -rounded) < 1<<53 {
		return rounded
	}
	// A float64 that was stored comes back as one.
	if strconv.FormatFloat(rounded, 'f', -1, 64) == string(number) {
		return rounded
	}
	if exact, err := number.Int64(); err == nil {
		return exact
	}
	return number
}
