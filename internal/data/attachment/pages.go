package attachment

import (
	"bytes"
	"compress/zlib"
	"io"
	"regexp"
	"strconv"
)

const (
	// pageLimit is more pages than any provider takes in one request.
	pageLimit = 3000
	// A page that shares all its content still needs an object or a reference.
	minPageBytes = 8
	maxInflated  = 64 << 20
)

// pageCounter gathers what the objects of a PDF say about its pages.
type pageCounter struct {
	page, tree, count, kids *regexp.Regexp
	pages, stated           int64
}

// maxPages bounds the pages of a PDF. It takes the larger of the page objects
// and the totals that the page tree states, and assumes the worst when some
// objects cannot be read.
func maxPages(data []byte) int64 {
	c := pageCounter{
		page:  regexp.MustCompile(`/Type\s*/Page[^A-Za-z]`),
		tree:  regexp.MustCompile(`/Type\s*/Pages[^A-Za-z]`),
		count: regexp.MustCompile(`/Count\s+(\d+)`),
		kids:  regexp.MustCompile(`/Kids\s*\[[^\]]*`),
	}
	c.scan(data)
	worst := min(pageLimit, int64(len(data))/minPageBytes+1)
	room := int64(maxInflated)
	for _, rest, found := bytes.Cut(data, []byte("/ObjStm")); found; _, rest, found = bytes.Cut(rest, []byte("/ObjStm")) {
		_, rest, _ = bytes.Cut(rest, []byte("stream"))
		// The stream may be encrypted, or packed some other way.
		packed, err := zlib.NewReader(bytes.NewReader(bytes.TrimLeft(rest, "\r\n")))
		if err != nil {
			return worst
		}
		objects, err := io.ReadAll(io.LimitReader(packed, room))
		if room -= int64(len(objects)); err != nil || room == 0 {
			return worst
		}
		c.scan(objects)
	}
	if c.pages == 0 {
		return worst
	}
	return max(c.pages, min(c.stated, pageLimit))
}

func (c *pageCounter) scan(objects []byte) {
	c.pages += int64(len(c.page.FindAllIndex(objects, -1)))
	// Outlines and forms have counts and kids too, so only those beside a page tree are read.
	for object := range bytes.SplitSeq(objects, []byte("endobj")) {
		if !c.tree.Match(object) {
			continue
		}
		for _, match := range c.count.FindAllSubmatch(object, -1) {
			stated, _ := strconv.ParseInt(string(match[1]), 10, 64)
			c.stated = max(c.stated, stated)
		}
		for _, kids := range c.kids.FindAll(object, -1) {
			c.stated = max(c.stated, int64(bytes.Count(kids, []byte("R"))))
		}
	}
}
