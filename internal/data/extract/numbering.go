package extract

import (
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/text"
)

const listLevels = 9

// numbering works out the numbers of a docx file's lists and clauses, which the file does not hold as text.
type numbering struct {
	// lists are by the id that paragraphs name. Several may share a definition, and then count on from each other.
	lists map[string]*list
}

type list struct {
	*listDefinition
	// restarts holds the number at which a level begins anew, until it has.
	restarts map[int]int
}

type listDefinition [listLevels]struct {
	format, pattern string
	start, count    int
}

func newNumbering() *numbering { return &numbering{lists: map[string]*list{}} }

func (n *numbering) reader() handler {
	definitions, definition, current, level := map[string]*listDefinition{}, &listDefinition{}, &list{restarts: map[int]int{}}, 0
	return handler{start: func(e element) bool {
		switch e.Name.Local {
		case "abstractNum":
			definition = &listDefinition{}
			definitions[e.get("abstractNumId")] = definition
		case "num":
			definition, current = &listDefinition{}, &list{restarts: map[int]int{}}
			n.lists[e.get("numId")] = current
		case "abstractNumId":
			current.listDefinition = definitions[e.get("val")]
		case "lvl", "lvlOverride":
			level = min(max(e.number("ilvl"), 0), listLevels-1)
		case "startOverride":
			current.restarts[level] = e.number("val")
		case "start":
			definition[level].start = e.number("val")
		case "numFmt":
			definition[level].format = e.get("val")
		case "lvlText":
			definition[level].pattern = text.Clip(e.get("val"), 100)
		}
		return true
	}}
}

func (n *numbering) has(id string) bool {
	return n.lists[id] != nil && n.lists[id].listDefinition != nil
}

// next counts a paragraph, and returns its mark with a space after it, or "".
func (n *numbering) next(id string, level int) string {
	if !n.has(id) || level < 0 || level >= listLevels {
		return ""
	}
	l := n.lists[id]
	levels := l.listDefinition
	levels[level].count++
	if at, restarts := l.restarts[level]; restarts {
		levels[level].count = at - levels[level].start + 1
		delete(l.restarts, level)
	}
	mark := levels[level].pattern
	for i := range levels {
		if i > level {
			levels[i].count = 0
		}
		mark = strings.ReplaceAll(mark, "%"+strconv.Itoa(i+1), spell(levels[i].start+max(levels[i].count, 1)-1, levels[i].format))
	}
	switch {
	case levels[level].format == "bullet":
		return "- "
	case mark == "":
		return ""
	}
	return mark + " "
}

func spell(n int, format string) (spelled string) {
	switch {
	case format == "none":
		return ""
	case n < 1 || n > 999:
		return strconv.Itoa(n)
	case strings.HasSuffix(format, "Letter"):
		spelled = strings.Repeat(string(rune('a'+(n-1)%26)), (n-1)/26+1)
	case strings.HasSuffix(format, "Roman"):
		for i, digits := range []string{"ivx", "xlc", "cdm"} {
			shape := strings.Split(" 1 11 111 12 2 21 211 2111 13", " ")[n/[]int{1, 10, 100}[i]%10]
			spelled = strings.NewReplacer("1", digits[:1], "2", digits[1:2], "3", digits[2:]).Replace(shape) + spelled
		}
	default:
		return strconv.Itoa(n)
	}
	if strings.HasPrefix(format, "upper") {
		return strings.ToUpper(spelled)
	}
	return spelled
}
