package extract

import (
	"context"
	"io"
	"strings"
)

// readDocx writes the headers, the body, the notes and the footers, with tracked changes accepted.
func readDocx(ctx context.Context, out *writer, file *io.SectionReader) error {
	o, err := openOffice(ctx, file)
	if err != nil {
		return err
	}
	links, err := o.links(o.main)
	if err != nil {
		return err
	}
	d := &docx{out: out, styles: map[string]*paragraphStyle{}, lists: newNumbering()}
	links = append(links, link{kind: "body", target: o.main})
	written := map[string]bool{}
	for _, kind := range []string{"styles", "numbering", "header", "body", "footnotes", "endnotes", "footer"} {
		for _, link := range links {
			switch {
			case link.kind != kind:
			case kind == "styles":
				err = o.walk(link.target, d.styleReader())
			case kind == "numbering":
				err = o.walk(link.target, d.lists.reader())
			case kind == "header" || kind == "footer":
				// Each section has its own, and most are alike.
				margin := docx{out: &writer{}, styles: d.styles, lists: d.lists}
				if err = o.walk(link.target, margin.handler()); !written[margin.out.String()] {
					written[margin.out.String()] = true
					out.text(margin.out.String())
				}
			default:
				err = o.walk(link.target, d.handler())
			}
			if out.endBlock(paragraphGap); err != nil {
				return err
			}
		}
	}
	return nil
}

type docx struct {
	out    *writer
	styles map[string]*paragraphStyle
	lists  *numbering
	// style is that of the present paragraph, and spans are the widths of the open cells.
	style paragraphStyle
	spans []int
	// hidden says that the present run is not shown.
	hidden bool
}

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

func (d *docx) styleReader() handler {
	style := &paragraphStyle{}
	return handler{start: func(e element) bool {
		switch e.Name.Local {
		case "style":
			style = &paragraphStyle{}
			d.styles[e.get("styleId")] = style
		case "name":
			if level, found := strings.CutPrefix(strings.ToLower(e.get("val")), "heading "); found && len(level) == 1 {
				style.heading = int(level[0] - '0')
			}
		}
		style.take(e)
		return true
	}}
}

func (d *docx) handler() handler {
	return handler{start: d.start, end: d.end, text: func(s string) {
		if !d.hidden {
			d.out.words(s)
		}
	}}
}

func (d *docx) start(e element) bool {
	switch name := e.Name.Local; name {
	case "del", "moveFrom", "pPrChange", "rPrChange", "tcPrChange", "tabs", "rt":
		return false
	case "p":
		d.style = paragraphStyle{}
		d.out.gap(lineGap)
	case "pStyle":
		if style := d.styles[e.get("val")]; style != nil {
			d.style = *style
		}
	case "r":
		d.hidden = false
	case "vanish":
		d.hidden = e.get("val") != "0" && e.get("val") != "false"
	case "tab", "ptab":
		if d.out.rows == 0 && d.out.pending <= wordGap {
			d.out.tabs = 1
		}
		d.out.gap(wordGap)
	case "br", "cr":
		d.out.gap(lineGap)
	case "noBreakHyphen":
		d.out.text("-")
	case "blip", "imagedata":
		d.out.pictures = true
	case "tc":
		d.spans = append(d.spans, 1)
	case "gridSpan":
		if len(d.spans) > 0 {
			d.spans[len(d.spans)-1] = e.number("val")
		}
	}
	d.style.take(e)
	startTablePart(d.out, e.Name.Local)
	return true
}

func (d *docx) end(name string) {
	switch name {
	case "pPr":
		if d.out.prefix = ""; d.style.heading > 0 {
			d.out.heading(d.style.heading)
		}
		d.out.prefix += d.lists.next(d.style.list, d.style.level)
	case "p":
		if d.out.rows == 0 {
			d.out.tabs = 0
		}
		if d.style.heading == 0 && d.lists.has(d.style.list) {
			d.out.endBlock(lineGap)
		} else {
			d.out.endBlock(paragraphGap)
		}
	case "tc":
		d.out.spanCells(d.spans[len(d.spans)-1])
		d.spans = d.spans[:len(d.spans)-1]
	}
	endTablePart(d.out, name)
}
