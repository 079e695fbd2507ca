package learn

import (
	"fmt"
	"net/http"
	"unicode"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

// minContext is less than any context holds. A count below it is not that of a cut prompt, but no count at all.
const minContext = 128

// whole returns a response, unless the server counted too few tokens to have read all of the prompt.
func whole(request *model.Request, response *model.Response) (*model.Response, error) {
	if response.Usage == nil {
		return response, nil
	}
	counted, size := response.Usage.InputTokens, wire.TextSize(request)
	if counted < minContext || size < 5*counted || MinTokens(request) <= counted || countsOnlyNewText(request, counted) {
		return response, nil
	}
	return nil, &model.Error{
		Fault: model.TooLarge, Status: http.StatusOK, Usage: response.Usage, Limits: response.Limits, Raw: response.Raw,
		Message: fmt.Sprintf("the server cut the prompt, and read only %s of its %s: raise the server's context length, or shorten the row",
			text.Count(counted, "token"), text.Count(size, "byte")),
	}
}

// countsOnlyNewText reports whether a count fits the last turn, as from a server that leaves out what it had cached.
func countsOnlyNewText(request *model.Request, counted int64) bool {
	last := &model.Request{Messages: request.Messages[max(0, len(request.Messages)-2):]}
	return MinTokens(last) <= counted && counted <= wire.TextSize(last)/2+minContext
}

// MinTokens is fewer tokens than any tokenizer makes of a request's texts: each
// word takes one, a long word more, and scripts without spaces one for a few letters.
func MinTokens(request *model.Request) int64 {
	// These are in twelfths of a token.
	var sum, word int64
	for text := range wire.Texts(request) {
		var previous rune
		for _, r := range text {
			switch {
			case !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r):
				if word > 0 {
					sum, word = sum+max(word, 12), 0
				}
			case r == previous:
			case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
				word += 4
			default:
				word++
			}
			previous = r
		}
	}
	// Some tokens span an apostrophe or a hyphen.
	return (sum + word) / 12 * 9 / 10
}
