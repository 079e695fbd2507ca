package extract

import (
	"cmp"
	"sync"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

// Text under a box that was drawn after it is a failed redaction. Places and order only raise the suspicion,
// since a box may be clipped or on a hidden layer: text goes only if its place, once drawn, shows nothing but the box.

const (
	rectangleSegments = 5
	// coverEdge is how far, in points, a box's edge may blur, and a letter's bounds may overstate its ink.
	coverEdge = 0.5
)

// patch is a part of a box that lies over some of a piece of text.
type patch struct {
	box
	cover  box
	colour structs.FPDF_COLOR
}

// dropCoveredObjects takes out the pieces of text that are wholly covered, and returns the patches on the others.
func (p *pdfPage) dropCoveredObjects() (patches []patch) {
	var texts []*pageObject
	for index, o := range p.objects {
		if o.kind == enums.FPDF_PAGEOBJ_TEXT && !o.dropped {
			texts = append(texts, o)
		}
		// A flattened annotation may be one that only a printer shows.
		if o.kind != enums.FPDF_PAGEOBJ_PATH || len(texts) == 0 || o.group != nil && p.flattened {
			continue
		}
		cover := p.bounds(o)
		if min(cover.width(), cover.height()) <= maxStrikeHeight {
			continue
		}
		fill := sync.OnceValues(func() (structs.FPDF_COLOR, bool) { return p.opaqueFill(o) })
		for _, text := range texts {
			place := p.bounds(text)
			if text.dropped || !cover.grown(-coverEdge).overlaps(place) || cover.grazes(place) {
				continue
			}
			colour, opaque := fill()
			if !opaque || len(patches) == maxRenders {
				break
			}
			over := patch{place.grown(coverEdge).intersection(cover.grown(coverEdge)), cover, colour}
			if over.holds(place) && p.hidesBeneath(over, place, p.objects[index:]) {
				p.drop(text)
			} else {
				patches = append(patches, over)
			}
		}
	}
	return patches
}

// grazes knows a box that reaches less than halfway across some text, as the shading of the next line does.
func (b box) grazes(text box) bool {
	shared := b.intersection(text)
	if text.width() > text.height() {
		return shared.height() < text.height()/2
	}
	return shared.width() < text.width()/2
}

func (p *pdfPage) opaqueFill(o *pageObject) (_ structs.FPDF_COLOR, opaque bool) {
	if ask(p, p.FPDFPath_CountSegments, requests.FPDFPath_CountSegments{PageObject: o.ref}).Count > rectangleSegments ||
		ask(p, p.FPDFPath_GetDrawMode, requests.FPDFPath_GetDrawMode{PageObject: o.ref}).FillMode == enums.FPDF_FILLMODE_NONE ||
		ask(p, p.FPDFPageObj_HasTransparency, requests.FPDFPageObj_HasTransparency{PageObject: o.ref}).HasTransparency {
		return structs.FPDF_COLOR{}, false
	}
	fill, err := p.FPDFPageObj_GetFillColor(&requests.FPDFPageObj_GetFillColor{PageObject: o.ref})
	if err != nil {
		return structs.FPDF_COLOR{}, false
	}
	return fill.FillColor, true
}

// hides looks a little beyond a place, where a letter that is all ink would show its edge.
func (p *pdfPage) hides(over patch, place box) bool {
	filled, _ := p.isFilledWith(place.grown(2*coverEdge).intersection(over.cover.grown(-coverEdge)).intersection(p.frame.grown(-coverEdge)), over.colour)
	return filled
}

// hidesBeneath looks without the text that was written on the box later, such as a label or a correction.
func (p *pdfPage) hidesBeneath(over patch, place box, later []*pageObject) bool {
	if p.renders >= maxRenders {
		return false
	}
	for _, o := range later {
		if o.kind == enums.FPDF_PAGEOBJ_TEXT && !o.dropped && p.bounds(o).overlaps(place.grown(2*coverEdge)) {
			p.setActive(o, false)
			defer p.setActive(o, true)
		}
	}
	return p.hides(over, place)
}

// blankCovered turns the letters that patches hide into spaces, and says whether there were any.
func (p *pdfPage) blankCovered(letters []rune, words []word, patches []patch) (blanked bool) {
	for _, over := range patches {
		turned := over.turned(p.turns)
		for _, w := range words {
			if !w.overlaps(turned) || p.renders >= maxRenders {
				continue
			}
			var covered []int
			var all box
			for at := w.from; at < w.to; at++ {
				ink := ask(p, p.FPDFText_GetCharBox, requests.FPDFText_GetCharBox{TextPage: p.chars, Index: at})
				if place := (box{float32(ink.Left), float32(ink.Right), -float32(ink.Top), -float32(ink.Bottom)}); over.holds(place) && place.height() > 0 {
					covered, all = append(covered, at), cmp.Or(all, place).union(place)
				}
			}
			if len(covered) > 0 && p.hides(over, all) {
				for _, at := range covered {
					letters[at] = ' '
				}
				blanked = true
			}
		}
	}
	return blanked
}
