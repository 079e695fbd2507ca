package extract

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"
)

// readPptx writes each slide as a page, with its speaker's notes. A hidden slide is an empty page.
func readPptx(ctx context.Context, out *writer, file *io.SectionReader) error {
	o, err := openOffice(ctx, file)
	if err != nil {
		return err
	}
	targets, err := o.targets(o.main)
	if err != nil {
		return err
	}
	var slides []string
	err = o.walk(o.main, handler{start: func(e element) bool {
		if e.Name.Local == "sldId" && len(slides) <= maxPages {
			slides = append(slides, targets[e.get("id")])
		}
		return e.Name.Local != "extLst"
	}})
	if len(slides) > maxPages {
		return errTooManyPages
	}
	d := pptx{office: o, out: out}
	for _, slide := range slides {
		var links []link
		if d.hiddenSlide = false; err == nil {
			err = d.writeSlide(slide, "")
		}
		if err == nil && !d.hiddenSlide {
			links, err = o.links(slide)
		}
		for _, link := range links {
			if err == nil && link.kind == "notesSlide" {
				err = d.writeSlide(link.target, "Notes: ")
			}
		}
		out.endPage()
	}
	if err == nil && out.pictures && !d.hasText {
		return errPictures
	}
	return err
}

type pptx struct {
	*office
	out *writer
	// hasText says that some slide has more than a footer.
	hasText     bool
	hiddenSlide bool
}

// shapeFilter passes over the rest of a shape or a group once its properties say that it is hidden.
type shapeFilter struct{ opened, hidden string }

func (f *shapeFilter) admits(e element) bool {
	if f.hidden != "" {
		return false
	}
	switch e.Name.Local {
	case "sp", "grpSp", "graphicFrame", "pic":
		f.opened = e.Name.Local
	case "cNvPr":
		if hidden := e.get("hidden"); hidden == "1" || hidden == "true" {
			f.hidden = f.opened
		}
		f.opened = ""
	}
	return true
}

func (f *shapeFilter) end(name string) {
	if name == f.hidden {
		f.hidden = ""
	}
}

// shape is a text box, a table or a chart.
type shape struct {
	*writer
	title, footer bool
	// font is that of the present run, and symbols is the one for its characters in the symbol area.
	font, symbols symbolFont
}

func (s *shape) take(e element) {
	switch e.Name.Local {
	case "ph":
		switch e.get("type") {
		case "title", "ctrTitle":
			s.title = true
			s.heading(1)
		case "hdr", "ftr", "dt", "sldNum":
			s.footer = true
		}
	case "p", "br":
		s.gap(lineGap)
	case "r", "fld":
		s.style, s.font, s.symbols = textStyle{}, textFont, textFont
	case "rPr":
		s.style.struck = e.get("strike") == "sngStrike" || e.get("strike") == "dblStrike"
		if shift, _ := strconv.ParseFloat(strings.TrimSuffix(e.get("baseline"), "%"), 64); shift > 0 {
			s.style.script = superscript
		} else if shift < 0 {
			s.style.script = subscript
		}
	case "latin":
		s.font = symbolFontOf(e.get("typeface"))
	case "sym":
		s.symbols = symbolFontOf(e.get("typeface"))
	}
	startTablePart(s.writer, e.Name.Local)
}

func (s *shape) write(text string) {
	for text != "" {
		font, symbolic := s.font, inSymbolArea(firstRune(text))
		if symbolic {
			font = cmp.Or(s.symbols, font)
		}
		end := strings.IndexFunc(text, func(r rune) bool { return inSymbolArea(r) != symbolic })
		if end < 0 {
			end = len(text)
		}
		s.words(font.decode(text[:end]))
		text = text[end:]
	}
}

// writeSlide puts the title first. The other shapes keep the order in which a screen reader takes them.
func (d *pptx) writeSlide(part, prefix string) error {
	linked, err := d.targets(part)
	if err != nil {
		return err
	}
	current := &shape{writer: &writer{}}
	shapes, size := []*shape{current}, 0
	var filter shapeFilter
	err = d.walk(part, d.withEquations(handler{
		start: func(e element) bool {
			if !filter.admits(e) {
				return false
			}
			switch e.Name.Local {
			case "sld":
				d.hiddenSlide = e.get("show") == "0" || e.get("show") == "false"
				return !d.hiddenSlide
			case "sp", "graphicFrame":
				if size += current.Len(); size > maxTextBytes {
					d.fail(errTooLong)
				}
				current = &shape{writer: &writer{}}
				shapes = append(shapes, current)
			case "fld":
				if e.get("type") == "slidenum" {
					return false
				}
			case "blip":
				d.out.pictures = true
			case "chart", "relIds":
				d.writeGraphic(current.writer, e, linked)
			}
			current.take(e)
			return true
		},
		text: func(s string) { current.write(s) },
		end: func(name string) {
			filter.end(name)
			endTablePart(current.writer, name)
		},
	}, func() *writer { return current.writer }))
	d.out.prefix = prefix
	for _, titles := range []bool{true, false} {
		for _, s := range shapes {
			if s.title == titles {
				d.out.gap(paragraphGap)
				d.out.text(s.String())
				d.hasText = d.hasText || !s.footer && strings.TrimSpace(s.String()) != ""
			}
		}
	}
	d.out.endBlock(paragraphGap)
	return err
}
