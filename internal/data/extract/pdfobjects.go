package extract

import (
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

// A page with more objects than this is a map or a drawing, and is not searched for lines, layers or covers.
const maxObjects = 5000

// pageObject is a piece of text, a path, a picture or a group of them.
type pageObject struct {
	ref   references.FPDF_PAGEOBJECT
	kind  enums.FPDF_PAGEOBJ
	group *pageObject
	// matrix places a group's members.
	matrix  structs.FPDF_FS_MATRIX
	place   *box
	dropped bool
}

// listObjects keeps the page's objects in the order of drawing, each group before its members.
func (p *pdfPage) listObjects() {
	count := ask(p, p.FPDFPage_CountObjects, requests.FPDFPage_CountObjects{Page: p.page}).Count
	room := maxObjects - count
	var add func(ref references.FPDF_PAGEOBJECT, group *pageObject)
	add = func(ref references.FPDF_PAGEOBJECT, group *pageObject) {
		o := &pageObject{ref: ref, group: group, kind: ask(p, p.FPDFPageObj_GetType, requests.FPDFPageObj_GetType{PageObject: ref}).Type}
		if p.objects = append(p.objects, o); o.kind != enums.FPDF_PAGEOBJ_FORM {
			return
		}
		if members := ask(p, p.FPDFFormObj_CountObjects, requests.FPDFFormObj_CountObjects{PageObject: ref}).Count; members <= room {
			room -= members
			o.matrix = ask(p, p.FPDFPageObj_GetMatrix, requests.FPDFPageObj_GetMatrix{PageObject: ref}).Matrix
			for index := range members {
				add(ask(p, p.FPDFFormObj_GetObject, requests.FPDFFormObj_GetObject{PageObject: ref, Index: uint64(index)}).PageObject, o)
			}
		}
	}
	for index := 0; index < count && count <= maxObjects && p.err == nil; index++ {
		add(ask(p, p.FPDFPage_GetObject, requests.FPDFPage_GetObject{Page: p.page, Index: index}).PageObject, nil)
	}
}

// bounds is an object's place on the page, not turned.
func (p *pdfPage) bounds(o *pageObject) box {
	if o.place == nil {
		b := ask(p, p.FPDFPageObj_GetBounds, requests.FPDFPageObj_GetBounds{PageObject: o.ref})
		place := box{b.Left, b.Right, -b.Top, -b.Bottom}
		for group := o.group; group != nil; group = group.group {
			place = place.transformed(group.matrix)
		}
		o.place = &place
	}
	return *o.place
}

func (b box) transformed(m structs.FPDF_FS_MATRIX) box {
	corner := func(x, y float32) box {
		x, y = m.A*x-m.C*y+m.E, -m.B*x+m.D*y-m.F
		return box{x, x, y, y}
	}
	return corner(b.left, b.top).union(corner(b.right, b.top)).union(corner(b.left, b.bottom)).union(corner(b.right, b.bottom))
}

// drop takes an object out of what PDFium draws and reads.
func (p *pdfPage) drop(o *pageObject) {
	o.dropped = true
	p.setActive(o, false)
	// PDFium would still take the same text at the same place for a repetition, and skip it.
	const farAway = 1 << 16
	ask(p, p.FPDFPageObj_Transform, requests.FPDFPageObj_Transform{PageObject: o.ref, Transform: structs.FPDF_FS_MATRIX{A: 1, D: 1, E: farAway, F: farAway}})
}

func (p *pdfPage) setActive(o *pageObject, active bool) {
	ask(p, p.FPDFPageObj_SetIsActive, requests.FPDFPageObj_SetIsActive{PageObject: o.ref, Active: active})
}
