package extract

import (
	"context"
	"io"
)

// readPptx writes each slide as a page, with its speaker's notes.
func readPptx(ctx context.Context, out *writer, file *io.SectionReader) error {
	o, err := openOffice(ctx, file)
	if err != nil {
		return err
	}
	links, err := o.links(o.main)
	if err != nil {
		return err
	}
	targets := map[string]string{}
	for _, link := range links {
		targets[link.id] = link.target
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
	for _, slide := range slides {
		if err == nil {
			err = writeSlide(o, out, slide, "")
		}
		if err == nil {
			links, err = o.links(slide)
		}
		for _, link := range links {
			if err == nil && link.kind == "notesSlide" {
				err = writeSlide(o, out, link.target, "Notes: ")
			}
		}
		out.endPage()
	}
	return err
}

// shape is a text box or a table.
type shape struct {
	*writer
	title bool
}

// writeSlide puts the title first. The other shapes keep the order in which a screen reader takes them.
func writeSlide(o *office, out *writer, part, prefix string) error {
	shapes := []shape{{writer: &writer{}}}
	err := o.walk(part, handler{
		start: func(e element) bool {
			s := &shapes[len(shapes)-1]
			switch e.Name.Local {
			case "sp", "graphicFrame":
				shapes = append(shapes, shape{writer: &writer{}})
			case "ph":
				if kind := e.get("type"); kind == "title" || kind == "ctrTitle" {
					s.title = true
					s.heading(1)
				}
			case "fld":
				return e.get("type") != "slidenum"
			case "p", "br":
				s.gap(lineGap)
			case "blip":
				out.pictures = true
			}
			startTablePart(s.writer, e.Name.Local)
			return true
		},
		text: func(s string) { shapes[len(shapes)-1].words(s) },
		end:  func(name string) { endTablePart(shapes[len(shapes)-1].writer, name) },
	})
	out.prefix = prefix
	for _, titles := range []bool{true, false} {
		for _, s := range shapes {
			if s.title == titles {
				out.gap(paragraphGap)
				out.text(s.String())
			}
		}
	}
	out.endBlock(paragraphGap)
	return err
}
