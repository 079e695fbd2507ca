package attachment

import (
	"bytes"
	"regexp"
)

// maxTextTokens is beyond any context, and keeps sums from overflowing.
const maxTextTokens = 1 << 32

var (
	contents   = regexp.MustCompile(`/Contents\s*(\[[^\]]*\]|\d+\s+\d+\s+R)`)
	references = regexp.MustCompile(`(\d+)\s+\d+\s+R\b`)
	named      = regexp.MustCompile(`/([^\s/<>\[\]()]+)\s+(\d+)\s+\d+\s+R\b`)
	isForm     = regexp.MustCompile(`/Subtype\s*/Form\b`)
	draws      = regexp.MustCompile(`/([^\s/<>\[\]()]+)\s+Do\b`)
)

// textCounter adds up the text that the streams of a document show.
type textCounter struct {
	*document
	// forms are the drawings that pages can repeat, by each name that any page has for them.
	forms map[string][]string
	// counted holds -1 for an object that is being counted.
	counted map[string]int64
}

// textTokens bounds the tokens of a PDF's text layer, unless some of it cannot be read.
func textTokens(data []byte, pages int64) (tokens int64, measured bool) {
	c := textCounter{readDocument(data), map[string][]string{}, map[string]int64{}}
	forms := map[string]bool{}
	var pageContents [][]byte
	for number, versions := range c.objects {
		for _, version := range versions {
			if version.stream != nil && isForm.Match(version.head) {
				forms[number] = true
			}
			pageContents = append(pageContents, contents.FindAll(version.head, -1)...)
		}
	}
	c.name(forms)
	var longest int64
	for _, page := range pageContents {
		text := c.countAll(page)
		tokens, longest = min(tokens+text, maxTextTokens), max(longest, text)
	}
	// A page that has no content of its own may repeat another, and a form that no page draws may be a field's value.
	tokens += max(0, pages-int64(len(pageContents))) * longest
	for number := range forms {
		if _, drawn := c.counted[number]; !drawn {
			tokens += c.count(number)
		}
	}
	return tokens, !c.unreadable && len(pageContents) > 0
}

func (c *textCounter) name(forms map[string]bool) {
	if len(forms) == 0 {
		return
	}
	seen := map[[2]string]bool{}
	for _, versions := range c.objects {
		for _, version := range versions {
			for _, found := range named.FindAllSubmatch(version.head, -1) {
				if name, number := string(found[1]), string(found[2]); forms[number] && !seen[[2]string{name, number}] {
					c.forms[name], seen[[2]string{name, number}] = append(c.forms[name], number), true
				}
			}
		}
	}
}

// countAll counts the objects that a list refers to.
func (c *textCounter) countAll(list []byte) (tokens int64) {
	for _, found := range references.FindAllSubmatch(list, -1) {
		tokens = min(tokens+c.count(string(found[1])), maxTextTokens)
	}
	return tokens
}

func (c *textCounter) count(number string) int64 {
	tokens, known := c.counted[number]
	if tokens < 0 || c.objects[number] == nil {
		c.unreadable = true
	}
	if known || c.unreadable {
		return max(tokens, 0)
	}
	c.counted[number] = -1
	for _, version := range c.objects[number] {
		if version.stream == nil {
			tokens = max(tokens, c.countAll(version.head))
		} else {
			tokens = max(tokens, c.countStream(c.unpack(version)))
		}
	}
	c.counted[number] = tokens
	return tokens
}

func (c *textCounter) countStream(content []byte) int64 {
	tokens := stringTokens(content)
	if len(c.forms) == 0 {
		return tokens
	}
	longest := map[string]int64{}
	for _, found := range draws.FindAllSubmatch(content, -1) {
		name := string(found[1])
		if _, known := longest[name]; !known {
			for _, form := range c.forms[name] {
				longest[name] = max(longest[name], c.count(form))
			}
		}
		tokens = min(tokens+longest[name], maxTextTokens)
	}
	return tokens
}

// stringTokens allows a token for each byte of a string, and one for the space that a reader may put after it.
func stringTokens(content []byte) (tokens int64) {
	depth := 0
	for i := 0; i < len(content); i++ {
		switch char := content[i]; {
		case char == '(':
			depth++
			tokens++
		case char == ')' && depth == 1:
			depth = 0
		case depth > 0:
			switch char {
			case '\\':
				i++
			case ')':
				depth--
			}
			tokens++
		case char == '<':
			digits := len(content[i+1:]) - len(bytes.TrimLeft(content[i+1:], "0123456789abcdefABCDEF \r\n"))
			tokens, i = tokens+int64(digits+1)/2+1, i+digits
		}
	}
	return tokens
}
