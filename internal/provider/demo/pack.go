package demo

import (
	"fmt"
	"strings"

	"github.com/tranche/tranche/model"
)

// pack answers each row of a packed request, and returns "" for any other.
func (f *filler) pack(request *model.Request) string {
	each := f.root.Get("properties.answers.items.properties.answer")
	rows := strings.Split(request.Messages[0].Text, "\n"+`{"row": `)[1:]
	if !each.Exists() || len(rows) == 0 {
		return ""
	}
	answers := make([]string, len(rows))
	for i, row := range rows {
		f.room = maxValues
		_, f.asked, _ = strings.Cut(row, `"values": `)
		answers[i] = fmt.Sprintf(`{"row":%d,"answer":%s}`, i+1, f.value(each, 0))
	}
	return `{"answers":[` + strings.Join(answers, ",") + "]}"
}
