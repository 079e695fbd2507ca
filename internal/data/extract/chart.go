package extract

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxChartPoints = 1_000_000
	maxChartSeries = 1000
	maxLabelBytes  = 1000
)

// series holds a chart's cached cells, by their index.
type series struct {
	name                      string
	categories, values, sizes map[int]string
}

type chart struct {
	titles writer
	series []*series
	// byID finds a series' data in the newer kinds of chart, such as waterfalls, which hold it apart.
	byID map[string]*series
	// cells is where points now go, and index is that of the present one.
	cells  map[int]string
	index  int
	points int
	// name is that of the present series, and inside is the element whose text comes next.
	name, inside, format string
	inSeries, date1904   bool
}

// writeGraphic writes the chart or the SmartArt that an element refers to, if it is such a reference.
func (o *office) writeGraphic(out *writer, e element, targets map[string]string) {
	switch {
	case e.Name.Local == "chart" && targets[e.get("id")] != "":
		c := chart{byID: map[string]*series{}}
		o.fail(o.walk(targets[e.get("id")], handler{textIn: []string{"v", "pt", "formatCode"}, text: c.text, end: c.end, start: func(e element) bool {
			if c.points > maxChartPoints || len(c.series) > maxChartSeries {
				o.fail(Unreadable("too large: a chart is over the limit of 1,000 series or a million points; remove it"))
			}
			return c.start(e)
		}}))
		c.write(out)
	case e.Name.Local == "relIds" && targets[e.get("dm")] != "":
		out.style = textStyle{}
		o.fail(o.walk(targets[e.get("dm")], handler{text: out.words, start: func(e element) bool {
			if e.Name.Local == "p" || e.Name.Local == "br" {
				out.gap(lineGap)
			}
			return true
		}}))
		out.gap(lineGap)
	}
}

func (c *chart) add() *series {
	s := &series{categories: map[int]string{}, values: map[int]string{}, sizes: map[int]string{}}
	c.series = append(c.series, s)
	return s
}

func (c *chart) start(e element) bool {
	switch c.inside = e.Name.Local; c.inside {
	case "extLst", "dLbls", "dataLabels", "errBars", "trendline":
		return false
	case "date1904":
		c.date1904 = e.isOn()
	case "title", "p", "br":
		c.titles.gap(lineGap)
	case "ser":
		c.name, c.inSeries = "", true
		c.add()
	case "series":
		c.name, c.inSeries = "", true
	case "data":
		c.byID[e.get("id")] = c.add()
	case "dataId":
		if s := c.byID[e.get("val")]; s != nil {
			s.name = c.name
		}
	case "cat", "xVal", "strDim", "val", "yVal", "numDim", "bubbleSize":
		if len(c.series) > 0 {
			s := c.series[len(c.series)-1]
			c.cells = map[string]map[int]string{"cat": s.categories, "xVal": s.categories, "strDim": s.categories, "bubbleSize": s.sizes}[c.inside]
			if c.format = ""; c.cells == nil {
				c.cells = s.values
			}
		}
	case "lvl":
		c.format = e.get("formatCode")
	case "pt":
		c.index = e.number("idx")
		c.points++
	}
	return true
}

func (c *chart) text(s string) {
	switch {
	case strings.TrimSpace(s) == "" && c.inside != "t":
	case c.inside == "formatCode":
		c.format = s
	case c.cells != nil:
		// Of several levels of categories, the innermost comes first.
		if len(c.cells[c.index]) < maxLabelBytes {
			c.cells[c.index] = strings.TrimSpace(c.formatted(s) + " " + c.cells[c.index])
		}
	case c.inSeries:
		if len(c.name) < maxLabelBytes {
			c.name = strings.TrimSpace(c.name + " " + s)
		}
	default:
		c.titles.words(s)
	}
}

func (c *chart) end(name string) {
	switch name {
	case "cat", "xVal", "strDim", "val", "yVal", "numDim", "bubbleSize":
		c.cells = nil
	case "ser":
		c.series[len(c.series)-1].name, c.inSeries = c.name, false
	case "series":
		c.inSeries = false
	}
}

// formatted writes dates and percentages as such, since their bare numbers mean something else.
func (c *chart) formatted(cell string) string {
	n, err := strconv.ParseFloat(cell, 64)
	if err != nil || c.format == "" || len(c.format) > maxLabelBytes {
		return cell
	}
	decimal := func(n float64) string {
		n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', 15, 64), 64)
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	switch codes := formatCodes(c.format); {
	case math.Abs(n) > 1e15 || n != 0 && math.Abs(n) < 1e-15:
		return cell
	case strings.Contains(codes, "%"):
		return decimal(100*n) + "%"
	case strings.ContainsAny(codes, "dyhm") && n >= 0 && n < 3e6:
		if c.date1904 {
			n += 1462
		}
		days, fraction := math.Modf(n)
		moment := time.Date(1899, time.December, 30+int(days), 0, 0, int(math.Round(fraction*86400)), 0, time.UTC)
		switch {
		case !strings.ContainsAny(codes, "hs"):
			return moment.Format(time.DateOnly)
		case !strings.ContainsAny(codes, "dy"):
			return moment.Format(time.TimeOnly)
		}
		return moment.Format(time.DateTime)
	}
	return decimal(n)
}

// formatCodes drops the literal text and the colours from a number format.
func formatCodes(format string) string {
	var closer, previous rune
	return strings.Map(func(r rune) rune {
		escaped := previous == '\\' || previous == '_'
		switch previous = r; {
		case closer != 0:
			if r == closer {
				closer = 0
			}
		case escaped:
		case r == '"':
			closer = '"'
		case r == '[':
			closer = ']'
		default:
			return r
		}
		return -1
	}, strings.ToLower(format))
}

// write gives a table with a column for each series. Series with other categories, as in a scatter chart, start another.
func (c *chart) write(out *writer) {
	out.style = textStyle{}
	out.gap(paragraphGap)
	out.text(c.titles.String())
	for rest := c.series; len(rest) > 0; {
		categories := rest[0].categories
		names, columns := []string{""}, []map[int]string{categories}
		for ; len(rest) > 0 && (len(rest[0].categories) == 0 || maps.Equal(rest[0].categories, categories)); rest = rest[1:] {
			if names, columns = append(names, rest[0].name), append(columns, rest[0].values); len(rest[0].sizes) > 0 {
				names, columns = append(names, "Size"), append(columns, rest[0].sizes)
			}
		}
		var indexes []int
		for _, column := range columns {
			indexes = slices.AppendSeq(indexes, maps.Keys(column))
		}
		slices.Sort(indexes)
		out.gap(paragraphGap)
		out.row(names)
		for _, index := range slices.Compact(indexes) {
			if out.Len() > maxTextBytes {
				return
			}
			for i, column := range columns {
				names[i] = column[index]
			}
			out.row(names)
		}
	}
	out.gap(paragraphGap)
}
