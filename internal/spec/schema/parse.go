package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

const (
	maxDepth = 100
	// maxDigits bounds a number's length and exponent, since the validator
	// compares numbers as exact fractions.
	maxDigits = 1000
)

// parsed is one JSON value, both as the validator takes it and as compact text.
type parsed struct {
	value   any
	compact []byte
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// parse reads exactly one JSON value, with no repeated key.
func parse(source string) (*parsed, error) {
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(strings.NewReader(source))
	p := &parsed{compact: make([]byte, 0, len(source))}
	var err error
	if p.value, err = p.read(decoder); err != nil {
		return nil, syntaxError(source, err)
	}
	if rest := strings.Trim(source[decoder.InputOffset():], " \t\r\n"); rest != "" {
		return nil, fmt.Errorf("there is more text after the value: %q", text.Clip(rest, 30))
	}
	return p, nil
}

func (p *parsed) read(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if decoder.StackDepth() > maxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	kind := token.Kind()
	if kind == '{' || kind == '[' {
		return p.readMembers(decoder, kind)
	}
	written := token.String()
	if kind == '"' {
		p.compact = record.AppendString(p.compact, written)
		return written, nil
	}
	p.compact = append(p.compact, written...)
	switch kind {
	case 'n':
		return nil, nil
	case '0':
		return json.Number(written), checkNumber(written)
	}
	return kind == 't', nil
}

func (p *parsed) readMembers(decoder *jsontext.Decoder, opening jsontext.Kind) (any, error) {
	var object map[string]any
	items, closing := []any{}, jsontext.Kind(']')
	if opening == '{' {
		object, closing = map[string]any{}, '}'
	}
	p.compact = append(p.compact, byte(opening))
	for first := true; decoder.PeekKind() != closing; first = false {
		if !first {
			p.compact = append(p.compact, ',')
		}
		value, err := p.read(decoder)
		if err != nil {
			return nil, err
		}
		if object == nil {
			items = append(items, value)
			continue
		}
		p.compact = append(p.compact, ':')
		if object[value.(string)], err = p.read(decoder); err != nil {
			return nil, err
		}
	}
	p.compact = append(p.compact, byte(closing))
	_, err := decoder.ReadToken()
	if object != nil {
		return object, err
	}
	return items, err
}

func checkNumber(number string) error {
	exponent := 0
	if at := strings.IndexAny(number, "eE"); at >= 0 {
		// On overflow Atoi gives the nearest int, which is out of range too.
		exponent, _ = strconv.Atoi(number[at+1:])
	}
	if len(number) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
		return fmt.Errorf("the number %s needs more than %s digits", text.Clip(number, 30), text.Number(maxDigits))
	}
	return nil
}

// syntaxError words the decoder's errors, whose own text is not stable.
func syntaxError(source string, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it ends before the value is complete")
	case !ok:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the key %q appears twice", text.Clip(syntax.JSONPointer.LastToken(), 60))
	}
	at := min(int(syntax.ByteOffset), len(source))
	return fmt.Errorf("unexpected %q on line %d", text.Clip(source[at:], 20), 1+strings.Count(source[:at], "\n"))
}
