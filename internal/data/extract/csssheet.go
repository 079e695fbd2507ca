package extract

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// cssSheet holds the rules of a file's style elements. Only a plain tag, .class or #id rule outside
// any other block has an effect. Every other rule is taken to undo it wherever it might apply.
type cssSheet struct {
	// rules are kept under a tag, a .class, an #id or anyElement.
	rules map[string]cssSettings
	place int64
	// incomplete says that the file has more rules elsewhere.
	incomplete bool
}

const anyElement = "*"

func readCSS(root *html.Node) *cssSheet {
	sheet := &cssSheet{rules: map[string]cssSettings{}}
	for n := range root.Descendants() {
		switch n.DataAtom {
		case atom.Link:
			rel, _ := attribute(n, "rel")
			sheet.incomplete = sheet.incomplete || strings.Contains(strings.ToLower(rel), "stylesheet")
		case atom.Style:
			if n.FirstChild != nil {
				sheet.read(n.FirstChild.Data, alwaysApplies(n))
			}
		}
	}
	return sheet
}

func alwaysApplies(style *html.Node) bool {
	for outer := range style.Ancestors() {
		if outer.DataAtom == atom.Template {
			return false
		}
	}
	media, _ := attribute(style, "media")
	kind, _ := attribute(style, "type")
	return slices.Contains([]string{"", "all", "screen"}, strings.ToLower(media)) && (kind == "" || strings.EqualFold(kind, "text/css"))
}

func (s *cssSheet) match(n *html.Node) (set cssSettings) {
	if len(s.rules) == 0 {
		return set
	}
	id, _ := attribute(n, "id")
	classes, _ := attribute(n, "class")
	keys := []string{anyElement, n.Data, "#" + id}
	for class := range strings.FieldsSeq(classes) {
		keys = append(keys, "."+class)
	}
	for _, key := range keys {
		for property, setting := range s.rules[key] {
			set.take(cssProperty(property), setting)
		}
	}
	return set
}

func (s *cssSheet) read(css string, applies bool) {
	type block struct {
		selectors string
		set       cssSettings
	}
	var open []block
	for statement, end := range cssStatements(css) {
		last := len(open) - 1
		switch {
		case end == '{' && last >= 0 && strings.HasPrefix(statement, "@"):
			// What it declares is for the rule around it, which may be any.
			open = append(open, block{selectors: anyElement})
		case end == '{':
			open = append(open, block{selectors: statement})
		case last < 0:
			s.incomplete = s.incomplete || strings.HasPrefix(statement, "@import")
		default:
			s.place++
			if property, setting, known := parseDeclaration(strings.ToLower(statement), s.place); known {
				open[last].set.take(property, setting)
			}
			if end == '}' {
				s.add(open[last].selectors, open[last].set, applies && last == 0)
				open = open[:last]
			}
		}
	}
}

func (s *cssSheet) add(selectors string, set cssSettings, applies bool) {
	if set == (cssSettings{}) {
		return
	}
	// What a sheet hides in these ways is mostly shown later, by a script or an animation.
	for _, property := range []cssProperty{cssVisibility, cssFontSize} {
		if set[property].effect == hides {
			set[property] = cssSetting{}
		}
	}
	for selector := range strings.SplitSeq(selectors, ",") {
		key, rank := subjectOf(strings.TrimSpace(selector))
		if key == "" {
			continue
		}
		if !applies {
			rank = unsureRank
		}
		kept := s.rules[key]
		for property, setting := range set {
			if setting.rank > 0 && (rank != unsureRank || setting.effect == noEffect) {
				kept.take(cssProperty(property), cssSetting{setting.effect, setting.rank + rank})
			}
		}
		s.rules[key] = kept
	}
}

// subjectOf returns a key that every element which a selector picks has, or "" if it picks none.
func subjectOf(selector string) (key string, rank int64) {
	if strings.Contains(selector, `\`) {
		return anyElement, unsureRank
	}
	subject := selector[strings.LastIndexAny(selector, " \t\r\n>+~")+1:]
	if selector == "" || strings.HasSuffix(subject, ":before") || strings.HasSuffix(subject, ":after") {
		return "", 0
	}
	if end := strings.IndexAny(subject, ":[(&|*"); end >= 0 {
		subject = subject[:end]
	}
	switch key = cmp.Or(subject[max(strings.LastIndexAny(subject, ".#"), 0):], anyElement); key[0] {
	case '.':
		rank = classRank
	case '#':
		rank = idRank
	default:
		rank = tagRank
	}
	if key != selector || key == anyElement {
		rank = unsureRank
	}
	if key[0] != '.' && key[0] != '#' {
		key = strings.ToLower(key)
	}
	return key, rank
}

// cssStatements yields what stands before each brace or semicolon, less comments, strings and all within brackets.
func cssStatements(css string) iter.Seq2[string, byte] {
	return func(yield func(string, byte) bool) {
		var statement []byte
		var quote byte
		depth := 0
		for at := 0; at < len(css); at++ {
			switch c, rest := css[at], css[at:]; {
			case c == '\\':
				statement, at = append(statement, c), at+1
			case quote != 0:
				if c == quote || c == '\n' {
					quote = 0
				}
			case c == '"', c == '\'':
				quote = c
			case strings.HasPrefix(rest, "/*"):
				comment, _, _ := strings.Cut(rest[2:], "*/")
				at += len(comment) + 3
			case strings.HasPrefix(rest, "<!--"):
				at += 3
			case strings.HasPrefix(rest, "-->"):
				at += 2
			case c == '(', c == '[':
				statement, depth = append(statement, c), depth+1
			case depth > 0:
				if c == ')' || c == ']' {
					depth--
				}
			case c == '{', c == '}', c == ';':
				if !yield(strings.TrimSpace(string(statement)), c) {
					return
				}
				statement = statement[:0]
			default:
				statement = append(statement, c)
			}
		}
		// The end of a sheet closes its last block.
		yield(strings.TrimSpace(string(statement)), '}')
	}
}
