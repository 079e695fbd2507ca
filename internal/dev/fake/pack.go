package fake

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// Pack holds the values of each row that a prompt asks about, in order. It is empty for a plain call.
type Pack []gjson.Result

// PackOf reads the rows of a prompt.
func PackOf(prompt string) (rows Pack) {
	for line := range strings.Lines(prompt) {
		if strings.HasPrefix(line, `{"row"`) {
			rows = append(rows, gjson.Get(line, "values"))
		}
	}
	return rows
}

// Reply answers each row with the JSON that answer gives, from the last to the first. It leaves out a row that is given "".
func (p Pack) Reply(answer func(values gjson.Result) string) string {
	var answers []string
	for row := len(p); row > 0; row-- {
		if given := answer(p[row-1]); given != "" {
			answers = append(answers, fmt.Sprintf(`{"row":%d,"answer":%s}`, row, given))
		}
	}
	return `{"answers":[` + strings.Join(answers, ",") + "]}"
}
