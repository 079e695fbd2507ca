package attachment

import (
	"fmt"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// Inline checks a file that came inside a request, and returns it with the most
// input tokens that it can add to a call.
func Inline(name string, data []byte, traits model.Traits) (model.Attachment, int64, error) {
	file := model.Attachment{Name: name, MediaType: mediaType(data), Data: data}
	switch most, taken := traits.Media[file.MediaType]; {
	case !taken:
		return file, 0, fmt.Errorf("its content is %s, which %s does not take", file.MediaType, traits.Name)
	case int64(len(data)) > most:
		return file, 0, fmt.Errorf("it has %s, over the %s that %s takes", text.Count(len(data), "byte"), text.Number(most), traits.Name)
	case file.MediaType == pdf:
		return file, mostPages(data) * int64(traits.PageTokens), nil
	}
	return file, int64(traits.ImageTokens), nil
}
