package dataset

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"path"
	"strings"
)

// The parts of a workbook are read here as streams. Excelize's row iterator
// gives neither a cell's type nor its style, and loads the sheet to find them.

// workbook is an open xlsx archive.
type workbook struct {
	size     int64
	parts    map[string]*zip.File
	sheets   []sheet
	date1904 bool
	styles   []cellStyle
	shared   *sharedStrings
}

type sheet struct {
	name, part string
	hidden     bool
}

// relationship links one part to another.
type relationship struct{ kind, part string }

func openWorkbook(src *source) (*workbook, error) {
	content, err := src.whole()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(content, content.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, damagedWorkbook(err)
	}
	w := &workbook{size: content.Size(), parts: map[string]*zip.File{}}
	unpacked := int64(0)
	for _, part := range archive.File {
		w.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
		// The zip reader holds each part to the size it declares.
		unpacked += int64(min(part.UncompressedSize64, 1<<40))
	}
	if err := checkExpansion(content.Size(), unpacked, "save it as CSV"); err != nil {
		return nil, err
	}
	links, err := w.relationships("")
	if err != nil {
		return nil, err
	}
	main := partOfKind(links, "officeDocument")
	if !strings.HasPrefix(path.Base(main), "workbook") || !strings.HasSuffix(main, ".xml") {
		return nil, errors.New("it is a zip archive but not an xlsx workbook; unpack it, or save it as .xlsx or CSV")
	}
	if links, err = w.relationships(main); err != nil {
		return nil, err
	}
	if err := w.readSheetList(main, links); err != nil {
		return nil, err
	}
	if err := w.readStyles(partOfKind(links, "styles")); err != nil {
		return nil, err
	}
	w.shared, err = w.readSharedStrings(src, partOfKind(links, "sharedStrings"))
	return w, err
}

func damagedWorkbook(err error) error {
	return fmt.Errorf("the xlsx workbook is truncated or damaged (%w); open it in a spreadsheet and save it again", err)
}

func (w *workbook) relationships(of string) (map[string]relationship, error) {
	dir, name := path.Split(of)
	links := map[string]relationship{}
	err := w.eachElement(dir+"_rels/"+name+".rels", func(_ *partReader, e xml.StartElement) error {
		target := attribute(e, "Target")
		if !strings.HasPrefix(target, "/") {
			target = path.Join(dir, target)
		}
		links[attribute(e, "Id")] = relationship{path.Base(attribute(e, "Type")), strings.ToLower(strings.TrimPrefix(target, "/"))}
		return checkEntries(len(links))
	})
	return links, err
}

// checkEntries bounds the lists that are held in memory.
func checkEntries(count int) error {
	if count > 1<<18 {
		return errors.New("the workbook is over the limit of 262,144 sheets, links or styles; save it as CSV")
	}
	return nil
}

func partOfKind(links map[string]relationship, kind string) string {
	for _, link := range links {
		if link.kind == kind {
			return link.part
		}
	}
	return ""
}

func (w *workbook) readSheetList(main string, links map[string]relationship) error {
	// Sheets that shared a part would get round the limit on expansion.
	taken := map[string]bool{}
	return w.eachElement(main, func(_ *partReader, e xml.StartElement) error {
		switch link := links[attribute(e, "id")]; {
		case e.Name.Local == "workbookPr" && isTrue(attribute(e, "date1904")):
			w.date1904 = true
		case e.Name.Local == "sheet" && link.kind == "worksheet":
			if w.parts[link.part] == nil || taken[link.part] {
				return damagedWorkbook(fmt.Errorf("sheet %s is missing", quote(attribute(e, "name"))))
			}
			taken[link.part] = true
			state := attribute(e, "state")
			w.sheets = append(w.sheets, sheet{attribute(e, "name"), link.part, state != "" && state != "visible"})
		}
		return checkEntries(len(w.sheets))
	})
}
