package extract

import (
	"sync"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

// dropHiddenLayers takes out the text on layers that are switched off. A scan keeps it, since that may be its OCR.
func (p *pdfPage) dropHiddenLayers() {
	canTell := sync.OnceValue(func() bool {
		if p.pictureShare() > scanShare {
			return false
		}
		drawn, _ := p.drawsOn(nil)
		return drawn
	})
	// Names need not be unique, so one is only ever a reason to keep text.
	shown := map[string]bool{}
	for _, o := range p.objects {
		if o.group != nil && o.group.dropped {
			o.dropped = true
		}
		if o.dropped || o.kind != enums.FPDF_PAGEOBJ_TEXT && o.kind != enums.FPDF_PAGEOBJ_FORM {
			continue
		}
		for _, layer := range p.layersOf(o) {
			name := p.layerName(layer)
			if shown[name] || !canTell() {
				continue
			}
			if drawn, sure := p.drawsOn(&layer); drawn {
				shown[name] = name != ""
			} else if sure {
				p.drop(o)
			}
		}
	}
}

func (p *pdfPage) layersOf(o *pageObject) (layers []references.FPDF_PAGEOBJECTMARK) {
	marks := ask(p, p.FPDFPageObj_CountMarks, requests.FPDFPageObj_CountMarks{PageObject: o.ref}).Count
	if marks == 1 {
		// A tagged PDF marks all its text, and this is the quick way to know such a mark.
		if tag, err := p.FPDFPageObj_GetMarkedContentID(&requests.FPDFPageObj_GetMarkedContentID{PageObject: o.ref}); err == nil && tag.MarkedContentID >= 0 {
			return nil
		}
	}
	for index := range marks {
		mark := ask(p, p.FPDFPageObj_GetMark, requests.FPDFPageObj_GetMark{PageObject: o.ref, Index: uint64(index)}).Mark
		if kind, err := p.FPDFPageObjMark_GetName(&requests.FPDFPageObjMark_GetName{PageObjectMark: mark}); err == nil && kind.Name == "OC" {
			layers = append(layers, mark)
		}
	}
	return layers
}

func (p *pdfPage) layerName(layer references.FPDF_PAGEOBJECTMARK) string {
	name, err := p.FPDFPageObjMark_GetParamStringValue(&requests.FPDFPageObjMark_GetParamStringValue{PageObjectMark: layer, Key: "Name"})
	if err != nil {
		return ""
	}
	return name.Value
}

// drawsOn tries a box on a layer, or on none. PDFium does not say whether a layer is on, but it draws only those that are.
func (p *pdfPage) drawsOn(layer *references.FPDF_PAGEOBJECTMARK) (drawn, sure bool) {
	const side = 4
	colour := structs.FPDF_COLOR{R: 19, G: 211, B: 97, A: 255}
	place := box{p.frame.left, p.frame.left + side, p.frame.bottom - side, p.frame.bottom}
	probe := ask(p, p.FPDFPageObj_CreateNewRect, requests.FPDFPageObj_CreateNewRect{X: place.left, Y: -place.bottom, W: side, H: side}).PageObject
	ask(p, p.FPDFPageObj_SetFillColor, requests.FPDFPageObj_SetFillColor{PageObject: probe, FillColor: colour})
	ask(p, p.FPDFPath_SetDrawMode, requests.FPDFPath_SetDrawMode{PageObject: probe, FillMode: enums.FPDF_FILLMODE_WINDING})
	if layer != nil {
		ask(p, p.FPDFPageObj_AddExistingMark, requests.FPDFPageObj_AddExistingMark{PageObject: probe, PageObjectMark: *layer})
	}
	ask(p, p.FPDFPage_InsertObject, requests.FPDFPage_InsertObject{Page: p.page, PageObject: probe})
	drawn, sure = p.isFilledWith(place.grown(-1), colour)
	ask(p, p.FPDFPage_RemoveObject, requests.FPDFPage_RemoveObject{Page: p.page, PageObject: probe})
	ask(p, p.FPDFPageObj_Destroy, requests.FPDFPageObj_Destroy{PageObject: probe})
	return drawn, sure
}
