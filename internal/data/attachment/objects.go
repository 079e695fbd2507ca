package attachment

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"io"
	"regexp"
	"strconv"
)

// object is one of a PDF's. Its stream is still packed, and nil if it has none.
type object struct{ head, stream []byte }

// document is the objects of a PDF by number. A number has several where the file was revised.
// It only bounds a price, so unlike a PDF library it counts every revision, and caps what it unpacks.
type document struct {
	objects map[string][]object
	// room is how much may still be unpacked, and unreadable is set once something could not be.
	room       int64
	unreadable bool
}

var (
	filters     = regexp.MustCompile(`/Filter\s*(\[[^\]]*\]|/\w+|\d)`)
	filterNames = regexp.MustCompile(`\w+`)
	firstObject = regexp.MustCompile(`/First\s+(\d+)`)
	streamStart = regexp.MustCompile(`>>\s*stream\r?\n?`)
)

func readDocument(data []byte) *document {
	d := &document{objects: map[string][]object{}, room: maxInflated, unreadable: bytes.Contains(data, []byte("/Encrypt"))}
	for chunk := range bytes.SplitSeq(data, []byte("endobj")) {
		before, body, found := bytes.Cut(chunk, []byte("obj"))
		label := bytes.Fields(before[max(0, len(before)-40):])
		if !found || len(label) < 2 {
			continue
		}
		next := object{head: body}
		if at := streamStart.FindIndex(body); at != nil {
			next = object{body[:at[0]], body[at[1]:]}
		}
		d.add(label[len(label)-2], next)
		if next.stream != nil && bytes.Contains(next.head, []byte("/ObjStm")) {
			d.addPacked(next)
		}
	}
	return d
}

func (d *document) add(number []byte, next object) {
	d.objects[string(number)] = append(d.objects[string(number)], next)
}

// addPacked adds the objects of an object stream, which starts with the number and the place of each.
func (d *document) addPacked(packed object) {
	data, first := d.unpack(packed), -1
	if found := firstObject.FindSubmatch(packed.head); found != nil {
		first, _ = strconv.Atoi(string(found[1]))
	}
	if first < 0 || first > len(data) {
		d.unreadable = true
		return
	}
	index, data := bytes.Fields(data[:first]), data[first:]
	for i := len(index) - 1; i > 0; i -= 2 {
		start, err := strconv.Atoi(string(index[i]))
		if err != nil || start < 0 || start > len(data) {
			d.unreadable = true
			return
		}
		d.add(index[i-1], object{head: data[start:]})
		data = data[:start]
	}
}

// unpack returns the content of a stream.
func (d *document) unpack(packed object) []byte {
	var err error
	var content io.Reader = bytes.NewReader(packed.stream)
	d.unreadable = d.unreadable || bytes.Contains(packed.head, []byte("/Predictor"))
	if named := filters.FindSubmatch(packed.head); named != nil {
		for i, name := range filterNames.FindAll(named[1], -1) {
			switch {
			case d.unreadable:
			case string(name) == "ASCII85Decode" && i == 0:
				encoded, _, _ := bytes.Cut(packed.stream, []byte("~>"))
				content = ascii85.NewDecoder(bytes.NewReader(encoded))
			case string(name) == "FlateDecode":
				content, err = zlib.NewReader(content)
				d.unreadable = err != nil
			default:
				d.unreadable = true
			}
		}
	}
	if d.unreadable {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(content, d.room))
	d.room -= int64(len(data))
	d.unreadable = err != nil || d.room == 0
	return data
}
