package extract

import (
	"slices"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

const (
	pixelsPerPoint = 3
	// maxRenders and maxRenderPixels bound the work on a page. Text that is not looked at is kept.
	maxRenders      = 1000
	maxRenderPixels = 1 << 22
	// backdrop is unlike paper, so that a white box is told from no box.
	backdrop = 0xFF7B2DC4
)

// isFilledWith draws a part of the page, and says whether all of it has one colour. If it cannot tell, it is not sure.
func (p *pdfPage) isFilledWith(area box, colour structs.FPDF_COLOR) (filled, sure bool) {
	if p.renders++; p.renders > maxRenders || area.width() <= 0 || area.height() <= 0 {
		return false, false
	}
	pageWidth := int(pixelsPerPoint * ask(p, p.FPDF_GetPageWidth, requests.FPDF_GetPageWidth{Page: p.page}).Width)
	pageHeight := int(pixelsPerPoint * ask(p, p.FPDF_GetPageHeight, requests.FPDF_GetPageHeight{Page: p.page}).Height)
	pixel := func(x, y float32) (int, int) {
		at := ask(p, p.FPDF_PageToDevice, requests.FPDF_PageToDevice{Page: p.page, SizeX: pageWidth, SizeY: pageHeight, PageX: float64(x), PageY: float64(-y)})
		return at.DeviceX, at.DeviceY
	}
	x0, y0 := pixel(area.left, area.top)
	x1, y1 := pixel(area.right, area.bottom)
	width, height := max(x0-x1, x1-x0), max(y0-y1, y1-y0)
	if width == 0 || height == 0 || width > maxRenderPixels/height {
		return false, false
	}
	bitmap := ask(p, p.FPDFBitmap_Create, requests.FPDFBitmap_Create{Width: width, Height: height}).Bitmap
	defer ask(p, p.FPDFBitmap_Destroy, requests.FPDFBitmap_Destroy{Bitmap: bitmap})
	ask(p, p.FPDFBitmap_FillRect, requests.FPDFBitmap_FillRect{Bitmap: bitmap, Width: width, Height: height, Color: backdrop})
	ask(p, p.FPDF_RenderPageBitmap, requests.FPDF_RenderPageBitmap{
		Bitmap: bitmap, Page: p.page, StartX: -min(x0, x1), StartY: -min(y0, y1), SizeX: pageWidth, SizeY: pageHeight, Flags: enums.FPDF_RENDER_FLAG_RENDER_LIMITEDIMAGECACHE,
	})
	for bgr := range slices.Chunk(ask(p, p.FPDFBitmap_GetBuffer, requests.FPDFBitmap_GetBuffer{Bitmap: bitmap}).Buffer, 4) {
		if uint(bgr[0]) != colour.B || uint(bgr[1]) != colour.G || uint(bgr[2]) != colour.R {
			return false, true
		}
	}
	return p.err == nil, p.err == nil
}
