package extract

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// htmlStyle is what an element passes down to the text within it.
type htmlStyle struct {
	textStyle
	font     symbolFont
	verbatim bool
}

// within applies an element's tag and its own style attribute. Style sheets are not read.
func (s htmlStyle) within(n *html.Node) htmlStyle {
	switch n.DataAtom {
	case atom.Pre:
		s.verbatim = true
	case atom.Sup:
		s.script = superscript
	case atom.Sub:
		s.script = subscript
	case atom.Del, atom.S, atom.Strike:
		s.struck = true
	case atom.Font:
		if face, found := attribute(n, "face"); found {
			s.font = firstFont(face)
		}
	}
	declarations, _ := attribute(n, "style")
	for declaration := range strings.SplitSeq(strings.ToLower(declarations), ";") {
		property, value, _ := strings.Cut(declaration, ":")
		switch property = strings.TrimSpace(property); {
		case property == "font-family" || property == "font":
			s.font = firstFont(value)
		case property == "vertical-align" && strings.Contains(value, "super"):
			s.script = superscript
		case property == "vertical-align" && strings.Contains(value, "sub"):
			s.script = subscript
		case strings.HasPrefix(property, "text-decoration") && strings.Contains(value, "line-through"):
			s.struck = true
		}
	}
	return s
}

func firstFont(families string) symbolFont {
	first, _, _ := strings.Cut(families, ",")
	return symbolFontOf(first)
}
