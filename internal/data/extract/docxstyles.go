package extract

import (
	"cmp"
	"strconv"
	"strings"
)

// paragraphStyle says whether a paragraph is a heading, and in which list it is.
type paragraphStyle struct {
	heading int
	list    string
	level   int
}

func (s *paragraphStyle) take(e element) {
	switch e.Name.Local {
	case "outlineLvl":
		// Level 9 stands for body text.
		s.heading = (e.number("val") + 1) % 10
	case "numId":
		s.list = e.get("val")
	case "ilvl":
		s.level = e.number("val")
	}
}

// runStyle holds the run properties that change what text says. Each is empty where it is inherited.
type runStyle struct{ font, vertAlign, strike, doubleStrike, vanish string }

func (s *runStyle) take(e element) {
	switch e.Name.Local {
	case "rFonts":
		s.font = cmp.Or(e.get("asciiTheme"), e.get("ascii"), e.get("hAnsi"), s.font)
	case "vertAlign":
		s.vertAlign = e.get("val")
	case "strike":
		s.strike = strconv.FormatBool(e.isOn())
	case "dstrike":
		s.doubleStrike = strconv.FormatBool(e.isOn())
	case "vanish":
		s.vanish = strconv.FormatBool(e.isOn())
	}
}

func (s runStyle) over(base runStyle) runStyle {
	return runStyle{
		cmp.Or(s.font, base.font), cmp.Or(s.vertAlign, base.vertAlign),
		cmp.Or(s.strike, base.strike), cmp.Or(s.doubleStrike, base.doubleStrike), cmp.Or(s.vanish, base.vanish),
	}
}

func (s runStyle) isHidden() bool { return s.vanish == "true" }

// inParagraph lays a character style over a paragraph's. Hiding is a toggle, so text that both hide is shown.
func (s runStyle) inParagraph(base runStyle) runStyle {
	if s.isHidden() && base.isHidden() {
		s.vanish = "false"
	}
	return s.over(base)
}

func (s runStyle) textStyle() textStyle {
	style := textStyle{struck: s.strike == "true" || s.doubleStrike == "true"}
	switch s.vertAlign {
	case "superscript":
		style.script = superscript
	case "subscript":
		style.script = subscript
	}
	return style
}

type namedStyle struct {
	paragraph paragraphStyle
	run       runStyle
	basedOn   string
}

// styleSheet holds a docx file's styles by their id.
type styleSheet map[string]*namedStyle

// maxStyleDepth ends a circle of styles that are based on each other.
const maxStyleDepth = 10

func (sheet styleSheet) run(id string) (run runStyle) {
	for style, depth := sheet[id], 0; style != nil && depth < maxStyleDepth; style, depth = sheet[style.basedOn], depth+1 {
		run = run.over(style.run)
	}
	return run
}

func (sheet styleSheet) reader() handler {
	style := &namedStyle{}
	return handler{start: func(e element) bool {
		switch e.Name.Local {
		case "rPrChange":
			return false
		case "style":
			if style = (&namedStyle{}); e.get("styleId") != "" {
				sheet[e.get("styleId")] = style
			}
		case "basedOn":
			style.basedOn = e.get("val")
		case "name":
			if level, found := strings.CutPrefix(strings.ToLower(e.get("val")), "heading "); found && len(level) == 1 {
				style.paragraph.heading = int(level[0] - '0')
			}
		}
		style.paragraph.take(e)
		style.run.take(e)
		return true
	}}
}
