package extract

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func readHTMLFile(out *writer, file io.Reader, encoding string) error {
	data, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	contentType := "text/html; charset=" + encoding
	if encoding == "" && utf8.Valid(data) {
		// Only the start of a file is sniffed, and pages that are saved as UTF-8 often keep an older label.
		contentType += "utf-8"
	}
	// The library falls back on Windows-1252 unless the first 1,024 bytes name a charset.
	found, name, certain := charset.DetermineEncoding(data, contentType)
	if !certain && name == "windows-1252" && !bytes.Contains(bytes.ToLower(data[:min(len(data), 1024)]), []byte("charset")) {
		return errUndeclared
	}
	return readHTML(out, transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(found.NewDecoder())))
}

func readHTML(out *writer, markup io.Reader) error {
	root, err := html.Parse(markup)
	if err == nil {
		writeNode(out, root, htmlStyle{sheet: readCSS(root)}, &rowGroup{})
		out.style = textStyle{}
	}
	return err
}

func attribute(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func number(n *html.Node, name string) int {
	written, _ := attribute(n, name)
	value, _ := strconv.Atoi(written)
	return value
}

func isHidden(n *html.Node) bool {
	style, _ := attribute(n, "style")
	_, hidden := attribute(n, "hidden")
	return hidden || strings.Contains(strings.ToLower(strings.ReplaceAll(style, " ", "")), "display:none")
}

// writeNode writes what a browser shows of a node.
func writeNode(out *writer, n *html.Node, outer htmlStyle, group *rowGroup) {
	style := outer.within(n)
	switch out.style = style.textStyle; {
	case n.Type == html.TextNode && (style.invisible || style.sizeless):
		// What stands on either side must not run together.
		if style.invisible || strings.ContainsFunc(n.Data, isBreakingSpace) {
			out.gap(wordGap)
		}
	case n.Type == html.TextNode && style.verbatim && out.rows == 0:
		out.text(strings.ReplaceAll(style.font.decode(n.Data), "\f", "\n"))
	case n.Type == html.TextNode:
		out.words(style.font.decode(n.Data))
	case style.absent, style.invisible && slices.Contains([]atom.Atom{atom.Input, atom.Select, atom.Img}, n.DataAtom):
		return
	}
	around := noGap
	switch n.DataAtom {
	case atom.Script, atom.Style, atom.Template, atom.Noscript, atom.Iframe, atom.Noframes, atom.Noembed, atom.Svg, atom.Datalist:
		return
	case atom.Input:
		out.answer(inputText(n))
	case atom.Select:
		out.answer(selectText(n))
		return
	case atom.Textarea:
		around = wordGap
	case atom.Sup:
		if outer.script == superscript && len(out.held) > 0 {
			out.text("^")
		}
	case atom.Thead, atom.Tbody, atom.Tfoot:
		group = &rowGroup{}
	case atom.Img:
		out.pictures = true
		if alt, _ := attribute(n, "alt"); strings.TrimSpace(alt) != "" {
			out.words(" [" + alt + "] ")
		}
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		around = paragraphGap
		out.heading(int(n.Data[1] - '0'))
	case atom.Title, atom.P, atom.Pre, atom.Blockquote, atom.Table, atom.Dl, atom.Hr, atom.Section, atom.Article, atom.Figure:
		around = paragraphGap
	case atom.Ul, atom.Ol:
		if around = paragraphGap; n.Parent.DataAtom == atom.Li {
			around = lineGap
		}
	case atom.Br, atom.Div, atom.Dt, atom.Dd, atom.Caption, atom.Figcaption, atom.Header, atom.Footer, atom.Nav, atom.Main, atom.Aside,
		atom.Address, atom.Form, atom.Fieldset, atom.Legend, atom.Details, atom.Summary, atom.Option, atom.Center, atom.Li:
		around = lineGap
	case atom.Tr:
		around = lineGap
		if group.startRow(n); group.isData {
			out.startRow()
			defer out.endRow()
		}
	case atom.Td, atom.Th:
		if out.rows == 0 {
			around = lineGap
		}
		for range group.place(n) + 1 {
			out.startCell()
		}
		defer out.spanCells(number(n, "colspan"))
	}
	out.gap(around)
	next := cmp.Or(number(n, "start"), 1)
	for child := range n.ChildNodes() {
		if child.DataAtom == atom.Li && !style.within(child).absent {
			if out.prefix = "- "; n.DataAtom == atom.Ol {
				out.prefix = strconv.Itoa(next) + ". "
			}
			next++
		}
		writeNode(out, child, style, group)
	}
	if out.gap(around); around > wordGap {
		out.endBlock(around)
	}
}
