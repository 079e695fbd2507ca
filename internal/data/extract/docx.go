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
	d := &docx{office: o, out: out, styles: styleSheet{}, lists: newNumbering()}
	links = append(links, link{kind: "body", target: o.main})
	written, hasText := map[string]bool{}, false
	for _, kind := range []string{"styles", "numbering", "header", "body", "footnotes", "endnotes", "footer"} {
		for _, link := range links {
			switch {
			case link.kind != kind:
			case kind == "styles":
				err = o.walk(link.target, d.styles.reader())
			case kind == "numbering":
				err = o.walk(link.target, d.lists.reader())
			case kind == "header" || kind == "footer":
				// Each section has its own, and most are alike.
				margin := docx{office: o, out: &writer{}, styles: d.styles, lists: d.lists}
				if err = margin.write(link.target); !written[margin.out.String()] {
					written[margin.out.String()] = true
					out.text(margin.out.String())
				}
			default:
				from := out.Len()
				err = d.write(link.target)
				hasText = hasText || strings.TrimSpace(out.String()[from:]) != ""
			}
			if out.endBlock(paragraphGap); err != nil {
				return err
			}
		}
	}
	// A header or a page number does not make a scan readable.
	if out.pictures && !hasText {
		return errPictures
	}
	return nil
}

type docx struct {
	*office
	out    *writer
	styles styleSheet
	lists  *numbering
	// linked holds the parts that the present one refers to.
	linked map[string]string
	// style is that of the present paragraph, and spans are the widths of the open cells.
	style paragraphStyle
	spans []int
	// run is the style of the present run, and inherited is what it has from its paragraph.
	run, inherited runStyle
	// outer holds what the paragraphs around a text box pass to their runs.
	outer []runStyle
	field *formField
	// echo is a field's answer, which some programs repeat as the field's text.
	echo string
}

func (d *docx) write(part string) (err error) {
	if d.linked, err = d.targets(part); err != nil {
		return err
	}
	defer func() { d.out.style = textStyle{} }()
	return d.walk(part, d.withEquations(handler{start: d.start, end: d.end, text: func(s string) {
		if s != d.echo {
			d.words(symbolFontOf(d.run.font).decode(s))
		}
	}}, func() *writer { return d.out }))
}

func (d *docx) words(s string) {
	if !d.run.isHidden() {
		d.out.style = d.run.textStyle()
		d.out.words(s)
	}
}

func (d *docx) start(e element) bool {
	if d.field != nil {
		d.field.take(e)
		return true
	}
	switch name := e.Name.Local; name {
	case "del", "moveFrom", "pPrChange", "rPrChange", "tcPrChange", "trPrChange", "tabs", "rt":
		return false
	case "p":
		d.outer = append(d.outer, d.inherited)
		d.style, d.inherited = paragraphStyle{}, runStyle{}
		d.out.gap(lineGap)
	case "pStyle":
		if style := d.styles[e.get("val")]; style != nil {
			d.style, d.inherited = style.paragraph, d.styles.run(e.get("val"))
		}
	case "r":
		d.run = d.inherited
	case "rStyle":
		d.run = d.styles.run(e.get("val")).inParagraph(d.run)
	case "drawing", "pict":
		return !d.run.isHidden()
	case "sym":
		d.words(symbolOf(e))
	case "fldChar":
		if e.get("fldCharType") == "end" {
			d.echo = ""
		}
	case "ffData":
		d.field = &formField{}
	case "altChunk":
		d.fail(d.writeAltChunk(d.out, d.linked[e.get("id")]))
	case "chart", "relIds":
		d.writeGraphic(d.out, e, d.linked)
	case "gridBefore":
		d.out.spanCells(e.number("val") + 1)
	case "tab", "ptab":
		if d.out.rows == 0 && d.out.pending <= wordGap {
			d.out.tabs = 1
		}
		d.out.gap(wordGap)
	case "br", "cr":
		d.out.gap(lineGap)
	case "noBreakHyphen":
		d.words("-")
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
	d.run.take(e)
	startTablePart(d.out, e.Name.Local)
	return true
}

func (d *docx) end(name string) {
	if d.field != nil {
		if name == "ffData" {
			if d.echo, d.field = d.field.text(), nil; d.echo != "" {
				d.words(" " + d.echo + " ")
			}
		}
		return
	}
	switch name {
	case "pPr":
		if d.out.prefix = ""; d.style.heading > 0 {
			d.out.heading(d.style.heading)
		}
		d.out.prefix += d.lists.next(d.style.list, d.style.level)
	case "r":
		d.run.vanish = ""
	case "p":
		if last := len(d.outer) - 1; last >= 0 {
			d.inherited, d.outer = d.outer[last], d.outer[:last]
		}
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
