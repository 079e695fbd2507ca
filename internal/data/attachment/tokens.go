package attachment

import (
	"bytes"
	"image"
	_ "image/gif" // Each of these lets DecodeConfig read a format.
	_ "image/jpeg"
	_ "image/png"

	_ "golang.org/x/image/webp" // So does this.

	"github.com/tranche/tranche/model"
)

const (
	// patch is the largest square, in pixels, that models round an image's sides up to.
	patch = 32
	// imageFraming bounds the tokens that stand around an image.
	imageFraming = 100
)

// maxTokens bounds the input tokens that a file adds to a call.
func maxTokens(file model.Attachment, traits model.Traits) int64 {
	if file.MediaType != pdf {
		return imageTokens(file.Data, traits)
	}
	pages := maxPages(file.Data)
	tokens := pages * int64(traits.PageTokens)
	if traits.PageImageTokens > 0 {
		if text, measured := textTokens(file.Data, pages); measured {
			tokens = min(tokens, pages*int64(traits.PageImageTokens)+text)
		}
	}
	// A call with more is refused, and costs nothing.
	if traits.ContextTokens > 0 {
		return min(tokens, int64(traits.ContextTokens))
	}
	return tokens
}

func imageTokens(data []byte, traits model.Traits) int64 {
	tokens := int64(traits.ImageTokens)
	if traits.PixelsPerToken == 0 {
		return tokens
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return tokens
	}
	return min(tokens, (int64(size.Width)+patch)*(int64(size.Height)+patch)/int64(traits.PixelsPerToken)+imageFraming)
}
