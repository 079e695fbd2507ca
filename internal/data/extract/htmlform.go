package extract

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

func has(n *html.Node, name string) bool {
	_, found := attribute(n, name)
	return found
}

// inputText is the answer that an input shows.
func inputText(n *html.Node) string {
	switch kind, _ := attribute(n, "type"); strings.ToLower(strings.TrimSpace(kind)) {
	case "checkbox", "radio":
		return checkbox(has(n, "checked"))
	case "hidden", "password", "file", "image", "submit", "reset", "button":
		return ""
	}
	value, _ := attribute(n, "value")
	return value
}

// selectText is the chosen options. A drop-down with none marked shows its first.
func selectText(n *html.Node) string {
	var chosen []string
	multiple := has(n, "multiple")
	dropDown := !multiple && number(n, "size") <= 1
	for option := range n.Descendants() {
		switch {
		case option.DataAtom != atom.Option:
		case has(option, "selected") && !multiple:
			chosen = []string{optionText(option)}
		case has(option, "selected"), dropDown && chosen == nil && !has(option, "disabled"):
			chosen = append(chosen, optionText(option))
		}
	}
	return strings.Join(chosen, ", ")
}

func optionText(option *html.Node) string {
	if label, _ := attribute(option, "label"); label != "" {
		return label
	}
	var text strings.Builder
	for inner := range option.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		}
	}
	return strings.TrimSpace(text.String())
}
