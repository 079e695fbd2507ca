package extract

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"
)

const maxElementDepth = 500

// office is a docx or pptx file: a zip of XML parts that name each other.
type office struct {
	ctx   context.Context
	files *zip.Reader
	// main is the part that holds the document or lists the slides.
	main     string
	unpacked uint64
	// types holds the parts' content types, once they are needed.
	types map[string]string
	err   error
}

func openOffice(ctx context.Context, file *io.SectionReader) (*office, error) {
	head := make([]byte, 4)
	if _, err := file.ReadAt(head, 0); err == nil && bytes.Equal(head, []byte("\xd0\xcf\x11\xe0")) {
		return nil, Unreadable("encrypted: it needs a password, or is in Office's old format under a new name; save a copy in the new format, with no password")
	}
	files, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, err
	}
	o := &office{ctx: ctx, files: files}
	links, err := o.links("")
	for _, link := range links {
		if link.kind == "officeDocument" {
			o.main = link.target
		}
	}
	if err == nil && o.main == "" {
		err = errors.New("it has no main part")
	}
	return o, err
}

// link is a part's reference to another.
type link struct{ id, kind, target string }

func (o *office) links(part string) (links []link, _ error) {
	folder, name := path.Split(part)
	err := o.walk(folder+"_rels/"+name+".rels", handler{start: func(e element) bool {
		if target := e.get("Target"); target != "" && e.get("TargetMode") != "External" {
			if target[0] != '/' {
				target = folder + target
			}
			links = append(links, link{e.get("Id"), path.Base(e.get("Type")), path.Clean("/" + target)[1:]})
		}
		return true
	}})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return links, err
}

// targets returns the parts that a part refers to, by the ids of its links.
func (o *office) targets(part string) (map[string]string, error) {
	links, err := o.links(part)
	targets := map[string]string{}
	for _, link := range links {
		targets[link.id] = link.target
	}
	return targets, err
}

// fail lets a handler end the walk with an error, if it has one.
func (o *office) fail(err error) { o.err = cmp.Or(o.err, err) }

// element is a start tag. Names are taken without their namespace, which differs between editions of the format.
type element xml.StartElement

// get returns the last attribute of this name, which for a slide's two ids is that of its link.
func (e element) get(name string) (value string) {
	for _, a := range e.Attr {
		if a.Name.Local == name && (value == "" || a.Name.Space != "") {
			value = a.Value
		}
	}
	return value
}

func (e element) number(name string) int {
	n, _ := strconv.Atoi(e.get(name))
	return n
}

// isOn reads a switch, which is on unless it says otherwise.
func (e element) isOn() bool { return !slices.Contains([]string{"0", "false", "off"}, e.get("val")) }

// handler takes a part's elements. If start returns false, all within the element is passed over.
type handler struct {
	start func(element) bool
	text  func(string)
	end   func(name string)
	// textIn names the elements besides t that hold text.
	textIn []string
}

// open counts a part towards the limit on what is unpacked.
func (o *office) open(part string) (fs.File, error) {
	info, err := fs.Stat(o.files, part)
	if err != nil {
		return nil, err
	}
	// The zip reader refuses a part that is longer than it says.
	if o.unpacked += min(uint64(info.Size()), maxUnpackedBytes+1); o.unpacked > maxUnpackedBytes {
		return nil, unreadable("too large: it unpacks to over the limit of %d MiB; divide it", maxUnpackedBytes>>20)
	}
	return o.files.Open(part)
}

// walk streams a part to a handler.
func (o *office) walk(part string, h handler) error {
	file, err := o.open(part)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := xml.NewDecoder(file)
	decoder.CharsetReader = charset.NewReaderLabel
	depth, skipping, inText := 0, 0, false
	for o.ctx.Err() == nil && o.err == nil {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch t := token.(type) {
		case xml.StartElement:
			if depth++; depth > maxElementDepth {
				return errors.New("its elements are nested too deep")
			}
			// A fallback repeats the choice before it, for older programs.
			if skipping == 0 && (t.Name.Local == "Fallback" || !h.start(element(t))) {
				skipping = depth
			}
			inText = skipping == 0 && (t.Name.Local == "t" || slices.Contains(h.textIn, t.Name.Local))
		case xml.CharData:
			if inText && h.text != nil {
				h.text(strings.ReplaceAll(string(t), "\n", " "))
			}
		case xml.EndElement:
			if skipping == 0 && h.end != nil {
				h.end(t.Name.Local)
			}
			if skipping == depth {
				skipping = 0
			}
			depth, inText = depth-1, false
		}
	}
	return cmp.Or(o.err, o.ctx.Err())
}

// startTablePart and endTablePart serve both formats, which name these elements alike.
func startTablePart(out *writer, name string) {
	switch name {
	case "tbl":
		out.gap(paragraphGap)
	case "tr":
		out.startRow()
	case "tc":
		out.startCell()
	}
}

func endTablePart(out *writer, name string) {
	switch name {
	case "tbl":
		out.gap(paragraphGap)
	case "tr":
		out.endRow()
	}
}
