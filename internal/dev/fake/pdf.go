package fake

import (
	"fmt"
	"strings"
)

// ScannedPage stands for a page that is one picture.
const ScannedPage = "(a scan)"

// PDF writes a document with a page for each text, whose lines must be plain ASCII without brackets.
func PDF(pages ...string) []byte {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"}
	var kids strings.Builder
	for _, page := range pages {
		content := "BT /F 11 Tf 14 TL 50 780 Td (" + strings.ReplaceAll(page, "\n", ") Tj T* (") + ") Tj ET"
		if page == ScannedPage {
			content = "595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
		}
		fmt.Fprintf(&kids, "%d 0 R ", len(objects)+1)
		objects = append(objects,
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>", len(objects)+2),
			fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(pages), &kids)
	file, index := []byte("%PDF-1.4\n"), fmt.Appendf(nil, "xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		index = fmt.Appendf(index, "%010d 00000 n \n", len(file))
		file = fmt.Appendf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(file, "%strailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", index, len(objects)+1, len(file))
}
