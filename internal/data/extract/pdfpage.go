package extract

import (
	"math"
	"slices"
	"unicode"
	"unicode/utf16"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

// pageContent is what a page holds besides its margins.
type pageContent int

const (
	textOrNothing pageContent = iota
	drawing
	scan
)

const (
	// margin is the share of a page, at its top and foot, where scanners and registries stamp their text.
	margin = 0.1
	// A gap of so many line heights parts two cells.
	cellGap = 0.8
	// A page with more runs than this has text, wherever it stands.
	maxStampRuns = 6
	// descent is the share of a line that is below its baseline.
	descent = 0.2
	// A page may be a scan if pictures cover more than this share of it.
	scanShare = 0.3
)

// pdfPage reads one page. It keeps its first error, and gives zeros from then on.
type pdfPage struct {
	pdfium.Pdfium
	page  requests.Page
	chars references.FPDF_TEXTPAGE
	// turns is how far all boxes are turned, so that most text is upright.
	turns int
	rules []box
	// frame is the part of the page that a viewer shows.
	frame   box
	objects []*pageObject
	// flattened says that annotations have been drawn into the page.
	flattened bool
	renders   int
	err       error
}

// ask makes one call to PDFium.
func ask[Request, Response any](p *pdfPage, call func(*Request) (*Response, error), request Request) (response Response) {
	if p.err != nil {
		return response
	}
	answer, err := call(&request)
	if p.err = err; err == nil {
		response = *answer
	}
	return response
}

func writePage(flow *layout, engine pdfium.Pdfium, document references.FPDF_DOCUMENT, index int) (pageContent, error) {
	p := &pdfPage{Pdfium: engine}
	loaded := ask(p, p.FPDF_LoadPage, requests.FPDF_LoadPage{Document: document, Index: index}).Page
	p.page = requests.Page{ByReference: &loaded}
	// Flattening may change the page's size.
	p.frame = boxOf(ask(p, p.FPDF_GetPageBoundingBox, requests.FPDF_GetPageBoundingBox{Page: p.page}).Rect)
	var answers []word
	// What was typed into a form's fields becomes part of the page only once it is flattened and loaded again.
	if annotations := ask(p, p.FPDFPage_GetAnnotCount, requests.FPDFPage_GetAnnotCount{Page: p.page}).Count; annotations > 0 &&
		ask(p, p.FPDF_GetFormType, requests.FPDF_GetFormType{Document: document}).FormType != enums.FPDF_FORMTYPE_NONE {
		answers, p.flattened = p.takeAnswers(annotations), true
		ask(p, p.FPDFPage_Flatten, requests.FPDFPage_Flatten{Page: p.page})
		ask(p, p.FPDF_ClosePage, requests.FPDF_ClosePage{Page: loaded})
		loaded = ask(p, p.FPDF_LoadPage, requests.FPDF_LoadPage{Document: document, Index: index}).Page
	}
	p.listObjects()
	p.dropHiddenLayers()
	patches := p.dropCoveredObjects()
	p.chars = ask(p, p.FPDFText_LoadPage, requests.FPDFText_LoadPage{Page: p.page}).TextPage
	words := p.words(patches)
	runs := p.runs(words)
	content := p.content(runs)
	if len(answers) > 0 {
		runs = p.runs(p.withAnswers(words, answers))
	}
	ask(p, p.FPDFText_ClosePage, requests.FPDFText_ClosePage{TextPage: p.chars})
	ask(p, p.FPDF_ClosePage, requests.FPDF_ClosePage{Page: loaded})
	flow.writePage(runs)
	return content, p.err
}

// letters returns a letter for each of PDFium's indexes.
func (p *pdfPage) letters() []rune {
	count := ask(p, p.FPDFText_CountChars, requests.FPDFText_CountChars{TextPage: p.chars}).Count
	if count <= 0 {
		return nil
	}
	letters := []rune(ask(p, p.FPDFText_GetText, requests.FPDFText_GetText{TextPage: p.chars, Count: count}).Text)
	if len(letters) == count {
		return letters
	}
	// The quick way has left some out, or joined the halves of a pair.
	letters = make([]rune, count)
	for i := range letters {
		letters[i] = rune(ask(p, p.FPDFText_GetUnicode, requests.FPDFText_GetUnicode{TextPage: p.chars, Index: i}).Unicode)
		if i > 0 && utf16.DecodeRune(letters[i-1], letters[i]) != unicode.ReplacementChar {
			letters[i-1], letters[i] = utf16.DecodeRune(letters[i-1], letters[i]), 0
		}
	}
	return letters
}

// isLineEndHyphen knows PDFium's two signs for one. No line break follows it.
func isLineEndHyphen(r rune) bool { return r == 2 || r == 0xFFFE }

// quarterTurns is how far most of a sample of the letters are turned clockwise.
func (p *pdfPage) quarterTurns(letters []rune) int {
	var votes [4]int
	for at := 0; at < len(letters); at += len(letters)/9 + 1 {
		if !unicode.IsSpace(letters[at]) {
			angle := ask(p, p.FPDFText_GetCharAngle, requests.FPDFText_GetCharAngle{TextPage: p.chars, Index: at}).CharAngle
			votes[int(math.Round(float64(angle)/(math.Pi/2)))&3]++
		}
	}
	return slices.Index(votes[:], slices.Max(votes[:]))
}

func boxOf(r structs.FPDF_FS_RECTF) box {
	return box{left: min(r.Left, r.Right), right: max(r.Left, r.Right), top: -max(r.Top, r.Bottom), bottom: -min(r.Top, r.Bottom)}
}

func (p *pdfPage) box(index int) box {
	return boxOf(ask(p, p.FPDFText_GetLooseCharBox, requests.FPDFText_GetLooseCharBox{TextPage: p.chars, Index: index}).Rect).turned(p.turns)
}

func (p *pdfPage) baseline(index int) float32 {
	origin := ask(p, p.FPDFText_GetCharOrigin, requests.FPDFText_GetCharOrigin{TextPage: p.chars, Index: index})
	x, y := float32(origin.X), -float32(origin.Y)
	return box{x, x, y, y}.turned(p.turns).top
}

// lineBox gives a word the height of its font, so that lines are alike whatever letters they hold.
func (p *pdfPage) lineBox(word box, index int) box {
	scale := ask(p, p.FPDFText_GetMatrix, requests.FPDFText_GetMatrix{TextPage: p.chars, Index: index}).Matrix
	points := ask(p, p.FPDFText_GetFontSize, requests.FPDFText_GetFontSize{TextPage: p.chars, Index: index}).FontSize
	// A font that is drawn by the document itself may state any size.
	if size := float32(points * math.Hypot(float64(scale.C), float64(scale.D))); size > word.height()/2 {
		baseline := p.baseline(index)
		word.top, word.bottom = baseline-(1-descent)*size, baseline+descent*size
	}
	return word
}

// content takes a page for a scan if pictures cover much of it, and it has no text but stamps in its margins.
func (p *pdfPage) content(runs []run) pageContent {
	if len(runs) > maxStampRuns {
		return textOrNothing
	}
	height := float32(ask(p, p.FPDF_GetPageHeight, requests.FPDF_GetPageHeight{Page: p.page}).Height)
	if slices.ContainsFunc(runs, func(r run) bool { return -r.top > margin*height && -r.bottom < (1-margin)*height }) {
		return textOrNothing
	}
	switch share := p.pictureShare(); {
	case share > scanShare, share > 0.05 && len(runs) == 0:
		return scan
	case ask(p, p.FPDFPage_CountObjects, requests.FPDFPage_CountObjects{Page: p.page}).Count > 0:
		return drawing
	}
	return textOrNothing
}

func (p *pdfPage) pictureShare() float32 {
	objects := ask(p, p.FPDFPage_CountObjects, requests.FPDFPage_CountObjects{Page: p.page}).Count
	var covered float32
	for index := 0; index < objects && p.err == nil; index++ {
		covered += p.pictureArea(ask(p, p.FPDFPage_GetObject, requests.FPDFPage_GetObject{Page: p.page, Index: index}).PageObject)
	}
	return covered / (p.frame.width() * p.frame.height())
}

// pictureArea is the area of an image, or of a group that holds one.
func (p *pdfPage) pictureArea(object references.FPDF_PAGEOBJECT) float32 {
	if !p.holdsImage(object) {
		return 0
	}
	b := ask(p, p.FPDFPageObj_GetBounds, requests.FPDFPageObj_GetBounds{PageObject: object})
	return (b.Right - b.Left) * (b.Top - b.Bottom)
}

func (p *pdfPage) holdsImage(object references.FPDF_PAGEOBJECT) bool {
	kind := ask(p, p.FPDFPageObj_GetType, requests.FPDFPageObj_GetType{PageObject: object}).Type
	if kind == enums.FPDF_PAGEOBJ_FORM {
		for index := range ask(p, p.FPDFFormObj_CountObjects, requests.FPDFFormObj_CountObjects{PageObject: object}).Count {
			if p.holdsImage(ask(p, p.FPDFFormObj_GetObject, requests.FPDFFormObj_GetObject{PageObject: object, Index: uint64(index)}).PageObject) {
				return true
			}
		}
	}
	return kind == enums.FPDF_PAGEOBJ_IMAGE
}
