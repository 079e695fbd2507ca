package document

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tranche/tranche/internal/text"
)

var errNotJSON = errors.New("this is not valid JSON")

type jsonParser struct {
	decoder *jsontext.Decoder
	source  string
	// line is the line of source[counted].
	line, counted int
}

func parseJSON(source string) (*Node, error) {
	decoder := jsontext.NewDecoder(strings.NewReader(source), jsontext.AllowDuplicateNames(true))
	p := jsonParser{decoder: decoder, source: source, line: 1}
	root, err := p.value()
	if err != nil {
		return nil, err
	}
	if rest := strings.TrimLeft(source[decoder.InputOffset():], " \t\n"); rest != "" {
		return nil, faultOn(p.lineAt(len(source)-len(rest)), "%w: there is more after the end of the first value; remove it", errNotJSON)
	}
	return root, nil
}

func (p *jsonParser) lineAt(offset int) int {
	offset = min(max(offset, p.counted), len(p.source))
	p.line += strings.Count(p.source[p.counted:offset], "\n")
	p.counted = offset
	return p.line
}

func (p *jsonParser) value() (*Node, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, p.explain(err)
	}
	node := &Node{Kind: Bare, Line: p.lineAt(int(p.decoder.InputOffset())), Text: token.String(), fromJSON: true}
	switch token.Kind() {
	case 'n':
		node.Kind = Null
	case '"':
		node.Kind = Quoted
	case '[':
		node.Kind = List
		err = p.children(node, ']')
	case '{':
		node.Kind = Mapping
		err = p.children(node, '}')
	}
	return node, err
}

func (p *jsonParser) children(parent *Node, closing jsontext.Kind) error {
	if p.decoder.StackDepth() > maxDepth {
		return tooDeep(parent.Line)
	}
	for p.decoder.PeekKind() != closing {
		child, err := p.value()
		if err != nil {
			return err
		}
		if parent.Kind == Mapping {
			key := child
			if child, err = p.value(); err != nil {
				return err
			}
			child.Key, child.Line = key.Text, key.Line
		}
		parent.Children = append(parent.Children, child)
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return p.explain(err)
	}
	return checkKeys(parent)
}

// explain quotes no more than a character, as the line may hold a secret.
func (p *jsonParser) explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return faultOn(p.lineAt(len(strings.TrimRight(p.source, " \t\n"))), "%w: it ends too soon; close every quote, bracket and brace", errNotJSON)
	}
	line := p.lineAt(int(syntax.ByteOffset))
	rest, fix := p.source[p.counted:], "check the commas, quotes and brackets here and on the line before"
	switch {
	case strings.HasPrefix(rest, `\`):
		fix = `in a string, write a backslash as \\, or use / in a path`
	case strings.HasPrefix(rest, "\n"), strings.HasPrefix(rest, "\t"):
		fix = `in a string, write a line break as \n and a tab as \t`
	case strings.HasPrefix(rest, "/"), strings.HasPrefix(rest, "#"):
		fix = "JSON has no comments; remove this one, or write the file as .yaml"
	case strings.HasPrefix(rest, ","), strings.HasPrefix(rest, "}"), strings.HasPrefix(rest, "]"):
		fix = "no comma may follow the last entry, and no value may be left out"
	case strings.IndexAny(rest, "'“”‘’") == 0:
		fix = `strings take straight double quotes (")`
	}
	return faultOn(line, "%w (%v); %s", errNotJSON, syntax.Err, fix)
}

func tooDeep(line int) error {
	return faultOn(line, "values are nested deeper than the limit of %d levels", maxDepth)
}

func checkKeys(n *Node) error {
	if n.Kind != Mapping {
		return nil
	}
	lines := make(map[string]int, len(n.Children))
	for _, member := range n.Children {
		if first, seen := lines[member.Key]; seen {
			return faultOn(member.Line, "duplicate key %q, first given on line %d; remove one of them", text.Clip(member.Key, 80), first)
		}
		lines[member.Key] = member.Line
	}
	return nil
}
