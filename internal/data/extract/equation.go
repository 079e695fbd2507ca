package extract

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
)

// maxEquationSize bounds the elements and bytes of one equation, which is held whole.
const maxEquationSize = 100_000

// mathNode is an element of an Office equation (OMML). Once it has ended, it keeps only its text.
type mathNode struct {
	name, text string
	children   []mathNode
	settings   map[string]string
}

// withEquations passes all to h but equations, which it writes on one line, as in x^2+1/2.
func (o *office) withEquations(h handler, out func() *writer) handler {
	var open []mathNode
	size := 0
	grow := func(n int) {
		if size += n; size > maxEquationSize {
			o.fail(Unreadable("too large: it holds an equation that is too long to read; divide the equation"))
		}
	}
	return handler{
		start: func(e element) bool {
			name := e.Name.Local
			switch {
			case len(open) == 0 && name != "oMath":
				return h.start(e)
			case len(open) == 0:
				size = 0
			case name == "del" || name == "moveFrom" || name == "rPr" || name == "ctrlPr":
				return false
			case len(open) > 1 && strings.HasSuffix(open[len(open)-1].name, "Pr"):
				owner := &open[len(open)-2]
				if owner.settings == nil {
					owner.settings = map[string]string{}
				}
				owner.settings[name] = e.get("val")
				grow(1 + len(e.get("val")))
				return false
			}
			grow(1)
			if open = append(open, mathNode{name: name}); name == "sym" {
				open[len(open)-1].text = symbolOf(e)
			}
			return true
		},
		text: func(s string) {
			if len(open) == 0 {
				h.text(s)
				return
			}
			grow(len(s))
			open[len(open)-1].text += s
		},
		end: func(name string) {
			if len(open) == 0 {
				h.end(name)
				return
			}
			text := open[len(open)-1].linear()
			if open = open[:len(open)-1]; len(open) > 0 {
				if text == "" && name != "e" {
					return
				}
				parent := &open[len(open)-1]
				parent.children = append(parent.children, mathNode{name: name, text: text})
				return
			}
			w := out()
			if w.style = (textStyle{}); unicode.IsDigit(lastRune(w.String())) {
				w.gap(wordGap)
			}
			w.words(text)
		},
	}
}

func (n mathNode) all(name string) (texts []string) {
	for _, child := range n.children {
		if child.name == name {
			texts = append(texts, child.text)
		}
	}
	return texts
}

func (n mathNode) part(name string) string { return strings.TrimSpace(strings.Join(n.all(name), "")) }

func (n mathNode) marked(mark, name string) string {
	if part := n.part(name); part != "" {
		return mark + operand(part)
	}
	return ""
}

// sign is a setting that holds one character, or none.
func (n mathNode) sign(name, usual string) string {
	switch value, set := n.settings[name]; {
	case !set:
		return usual
	case value == "":
		return ""
	default:
		return string(firstRune(value))
	}
}

func (n mathNode) linear() string {
	scripts := n.marked("_", "sub") + n.marked("^", "sup")
	switch n.name {
	case "f":
		if n.settings["type"] == "noBar" {
			return n.part("num") + "; " + n.part("den")
		}
		return operand(n.part("num")) + "/" + operand(n.part("den"))
	case "sSup", "sSub", "sSubSup":
		if base := n.part("e"); strings.Contains(base, "/") {
			return operand(base) + scripts
		}
		return n.part("e") + scripts
	case "sPre":
		return scripts + " " + n.part("e")
	case "rad":
		if degree := n.part("deg"); degree != "" {
			return "(" + n.part("e") + ")^(1/" + operand(degree) + ")"
		}
		return "√" + operand(n.part("e"))
	case "d":
		return n.sign("begChr", "(") + strings.Join(n.all("e"), n.sign("sepChr", "|")) + n.sign("endChr", ")")
	case "nary":
		return n.sign("chr", "∫") + scripts + " " + n.part("e")
	case "func":
		return n.part("fName") + " " + n.part("e")
	case "limLow":
		return n.part("e") + n.marked("_", "lim")
	case "limUpp":
		return n.part("e") + n.marked("^", "lim")
	case "acc":
		return n.part("e") + n.sign("chr", "\u0302")
	case "bar":
		return n.part("e") + "\u0305"
	case "m":
		return strings.Join(n.all("mr"), "; ")
	case "mr":
		return strings.Join(n.all("e"), ", ")
	case "eqArr":
		return strings.Join(n.all("e"), "; ")
	}
	var line strings.Builder
	for i, child := range n.children {
		// A space keeps 3 and a half from reading as 31/2.
		if i > 0 && (child.name != "r" && child.name != "t" && unicode.IsDigit(firstRune(child.text)) || child.name == "f" || n.children[i-1].endsInOperand()) &&
			isAlphanumeric(lastRune(line.String())) && (isAlphanumeric(firstRune(child.text)) || child.name == "f") {
			line.WriteByte(' ')
		}
		line.WriteString(child.text)
	}
	return cmp.Or(line.String(), n.text)
}

func (n mathNode) endsInOperand() bool {
	return n.name == "f" || n.name == "rad" || n.name == "nary" || n.name == "func" || strings.HasPrefix(n.name, "sSu") || strings.HasPrefix(n.name, "lim")
}

// symbolOf reads the element with which Word inserts one character of another font.
func symbolOf(e element) string {
	code, err := strconv.ParseUint(e.get("char"), 16, 16)
	if err != nil {
		return ""
	}
	return symbolFontOf(e.get("font")).decode(string(rune(code)))
}
