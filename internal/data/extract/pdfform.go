package extract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
)

const (
	passwordFlag   = 1 << 13
	pushButtonFlag = 1 << 16
	// maxPlacedAnswers bounds the search for labels. Further answers are laid out by their places alone.
	maxPlacedAnswers = 1000
)

// takeAnswers returns the answers that flattening would not turn into text, and hides their widgets from it.
func (p *pdfPage) takeAnswers(annotations int) (answers []word) {
	for index := 0; index < annotations && p.err == nil; index++ {
		// An entry that is no annotation is no reason to refuse the page.
		opened, err := p.FPDFPage_GetAnnot(&requests.FPDFPage_GetAnnot{Page: p.page, Index: index})
		if err != nil {
			continue
		}
		widget := opened.Annotation
		if text := p.answerOf(widget); text != "" {
			r := ask(p, p.FPDFAnnot_GetRect, requests.FPDFAnnot_GetRect{Annotation: widget}).Rect
			answers = append(answers, word{box: boxOf(r), text: text, newLine: true})
			ask(p, p.FPDFAnnot_SetFlags, requests.FPDFAnnot_SetFlags{Annotation: widget, Flags: enums.FPDF_ANNOT_FLAG_HIDDEN})
		}
		ask(p, p.FPDFPage_CloseAnnot, requests.FPDFPage_CloseAnnot{Annotation: widget})
	}
	return answers
}

func (p *pdfPage) answerOf(widget references.FPDF_ANNOTATION) string {
	has := func(key string) bool {
		return ask(p, p.FPDFAnnot_HasKey, requests.FPDFAnnot_HasKey{Annotation: widget, Key: key}).HasKey
	}
	value := func(key string) string {
		return ask(p, p.FPDFAnnot_GetStringValue, requests.FPDFAnnot_GetStringValue{Annotation: widget, Key: key}).Value
	}
	if value("Subtype") != "Widget" ||
		ask(p, p.FPDFAnnot_GetFlags, requests.FPDFAnnot_GetFlags{Annotation: widget}).Flags&(enums.FPDF_ANNOT_FLAG_HIDDEN|enums.FPDF_ANNOT_FLAG_NOVIEW) != 0 {
		return ""
	}
	flags := 0
	if number, err := p.FPDFAnnot_GetNumberValue(&requests.FPDFAnnot_GetNumberValue{Annotation: widget, Key: "Ff"}); err == nil {
		flags = int(number.Value)
	}
	// A radio button has its type from its group, but a state of its own.
	switch kind, state := value("FT"), value("AS"); {
	case flags&(passwordFlag|pushButtonFlag) != 0:
	case kind == "Btn" || kind == "" && state != "":
		return checkbox(cmp.Or(state, value("V"), "Off") != "Off")
	case (kind == "Tx" || kind == "Ch") && !has("AP"):
		// The program that filled it in has left the drawing to the viewer.
		return strings.Join(strings.Fields(value("V")), " ")
	}
	return ""
}

// withAnswers puts each answer beside the nearest word on its line, so that it is read with its label.
func (p *pdfPage) withAnswers(words, answers []word) []word {
	for n, answer := range answers {
		answer.box = answer.turned(p.turns)
		nearest := -1
		for i := 0; i < len(words) && n < maxPlacedAnswers; i++ {
			if w := words[i]; w.sharesLine(answer.box) && (nearest < 0 || w.distance(answer.box) < words[nearest].distance(answer.box)) {
				nearest = i
			}
		}
		if nearest < 0 {
			words = append(words, answer)
			continue
		}
		label := &words[nearest]
		answer.top, answer.bottom = label.top, label.bottom
		switch {
		case label.isCrossedBy(answer.box) && slices.Contains([]string{unchecked, "☐", "□", "○"}, label.text):
			// The widget lies over a printed box.
			label.text = answer.text
		case answer.left < label.left:
			answer.newLine, label.newLine = label.newLine, false
			words = slices.Insert(words, nearest, answer)
		default:
			answer.newLine = false
			words = slices.Insert(words, nearest+1, answer)
		}
	}
	return words
}
