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
	// absent holds for all within an element. An inner one can undo invisible and sizeless.
	absent, invisible, sizeless bool
	sheet                       *cssSheet
}

// within applies an element's tag, the file's style sheets and its own style attribute.
func (s htmlStyle) within(n *html.Node) htmlStyle {
	if n.Type != html.ElementNode {
		return s
	}
	if s.sheet.incomplete {
		s.invisible, s.sizeless = false, false
	}
	switch n.DataAtom {
	case atom.Table, atom.Textarea, atom.Button:
		// Browsers may give these a font size of their own.
		s.sizeless = false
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
		s.sizeless = s.sizeless && !has(n, "size")
	}
	set := s.sheet.match(n)
	declarations, _ := attribute(n, "style")
	for declaration := range strings.SplitSeq(strings.ToLower(declarations), ";") {
		name, value, _ := strings.Cut(declaration, ":")
		if name = strings.TrimSpace(name); name == "font-family" || name == "font" {
			s.font = firstFont(value)
		}
		if property, setting, known := parseDeclaration(declaration, inlineRank); known {
			set.take(property, setting)
		}
	}
	// A page that hides all of itself is waiting for a script to show it.
	page := n.DataAtom == atom.Html || n.DataAtom == atom.Body
	s.absent = isHidden(n) || set[cssDisplay].effect == hides && !page
	if set[cssVisibility].rank > 0 {
		s.invisible = set[cssVisibility].effect == hides && !page
	}
	if set[cssFontSize].rank > 0 {
		s.sizeless = set[cssFontSize].effect == hides
	}
	s.struck = s.struck || set[cssDecoration].effect == strikes
	switch set[cssVerticalAlign].effect {
	case raises:
		s.script = superscript
	case lowers:
		s.script = subscript
	}
	return s
}

func firstFont(families string) symbolFont {
	first, _, _ := strings.Cut(families, ",")
	return symbolFontOf(first)
}
