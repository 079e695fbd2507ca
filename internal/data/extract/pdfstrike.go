package extract

import (
	"cmp"
	"slices"

	"github.com/klippa-app/go-pdfium/enums"
)

const (
	maxStrikeHeight = 3
	maxWordStrikes  = 16
)

// findRules keeps the page's thin level lines, from the top. A PDF strikes text out by drawing one over it.
func (p *pdfPage) findRules() {
	for _, o := range p.objects {
		if o.kind != enums.FPDF_PAGEOBJ_PATH || o.group != nil || o.dropped {
			continue
		}
		if rule := p.bounds(o).turned(p.turns); rule.height() <= maxStrikeHeight && rule.width() > rule.height() {
			p.rules = append(p.rules, rule)
		}
	}
	slices.SortFunc(p.rules, func(a, b box) int { return cmp.Compare(a.middle(), b.middle()) })
}

func (b box) middle() float32 { return (b.top + b.bottom) / 2 }

// rulesThrough returns the lines that pass through the middle of a word's letters.
func (p *pdfPage) rulesThrough(w word) (rules []box) {
	from, _ := slices.BinarySearchFunc(p.rules, w.top, func(rule box, top float32) int { return cmp.Compare(rule.middle(), top) })
	var line box
	for _, rule := range p.rules[from:] {
		if rule.middle() > w.bottom || len(rules) == maxWordStrikes {
			break
		}
		if rule.distance(w.box) >= 0 {
			continue
		}
		if line == (box{}) {
			line = p.lineBox(w.box, w.from)
		}
		if line.isHalvedBy(rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// findStrikes gives words the lines that start and end with text. Those of a table, a form or a chart run on past it.
func (p *pdfPage) findStrikes(words []word) {
	p.findRules()
	covered := map[box]box{}
	for i, w := range words {
		words[i].strikes = p.rulesThrough(w)
		for _, rule := range words[i].strikes {
			covered[rule] = cmp.Or(covered[rule], w.box).union(w.box)
		}
	}
	for i, w := range words {
		words[i].strikes = slices.DeleteFunc(w.strikes, func(rule box) bool {
			text, slack := covered[rule], w.height()/2
			return rule.left < text.left-slack || rule.right > text.right+slack
		})
	}
}

// isHalvedBy tells a line through the letters of a line box from one under or over them.
func (b box) isHalvedBy(rule box) bool {
	rise := (b.baseline() - rule.middle()) / b.height()
	return rise > 0.15 && rise < 0.45
}

func (b box) isStruckBy(rule box) bool { return b.isHalvedBy(rule) && b.isCrossedBy(rule) }

func (b box) isCrossedBy(rule box) bool {
	centre := (b.left + b.right) / 2
	return rule.left < centre && centre < rule.right
}
