package extract

import (
	"strings"
	"unicode"
)

// symbolFont is a font that draws other signs in the places of letters. Its zero value is any other font.
type symbolFont int

const (
	textFont symbolFont = iota
	symbol
	wingdings
	wingdings2
	wingdings3
	webdings
)

// symbolArea is where Office puts such a font's 256 codes, in the private use area.
const symbolArea = 0xF000

func inSymbolArea(r rune) bool { return r&^0xFF == symbolArea }

func symbolFontOf(name string) symbolFont {
	switch strings.ToLower(strings.Trim(name, `"' `)) {
	case "symbol", "symbolmt":
		return symbol
	case "wingdings":
		return wingdings
	case "wingdings 2", "wingdings2":
		return wingdings2
	case "wingdings 3", "wingdings3":
		return wingdings3
	case "webdings":
		return webdings
	}
	return textFont
}

// symbolLow and symbolHigh are the Symbol font's signs, from the codes 0x20 and 0xA1.
var (
	symbolLow  = []rune(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼")
	symbolHigh = []rune("ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\uFFFD⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭")
)

// dingbats holds the boxes, ticks, bullets and arrows.
var dingbats = map[symbolFont]map[rune]string{
	wingdings: {
		0x6F: unchecked, 0x70: unchecked, 0x71: unchecked, 0x72: unchecked, 0xA8: unchecked, 0x78: checked, 0xFD: checked, 0xFE: checked,
		0xFB: "✗", 0xFC: "✓", 0x6C: "●", 0x6D: "○", 0xA1: "○", 0xA4: "◉", 0x6E: "■", 0x9F: "•", 0xA7: "▪", 0x75: "◆", 0x76: "❖", 0xAB: "★",
		0xD8: "➢", 0xDF: "←", 0xE0: "→", 0xE1: "↑", 0xE2: "↓", 0xE7: "←", 0xE8: "→", 0xE9: "↑", 0xEA: "↓", 0xEF: "⇦", 0xF0: "⇨",
		0x28: "☎", 0x2A: "✉", 0x4A: "☺", 0x4C: "☹",
	},
	wingdings2: {0x2A: unchecked, 0xA3: unchecked, 0x51: checked, 0x52: checked, 0x53: checked, 0x54: checked, 0x4F: "✗", 0x50: "✓", 0x97: "•"},
	webdings:   {0x63: unchecked, 0x61: "✓", 0x72: "✗"},
}

// sign returns what the font draws for a character, or "" if that is not known.
func (f symbolFont) sign(r rune) string {
	code := r
	if inSymbolArea(r) {
		code -= symbolArea
	}
	switch {
	case f == textFont || code > 0xFF:
		return string(r)
	case unicode.IsSpace(code):
		return string(code)
	case f == symbol && code >= 0x20 && code < 0x7F:
		return string(symbolLow[code-0x20])
	case f == symbol && code >= 0xA1 && code < 0xFF:
		return string(symbolHigh[code-0xA1])
	}
	return dingbats[f][code]
}

// decode writes U+FFFD for a sign that is not known, since its letter would mislead.
func (f symbolFont) decode(s string) string {
	if f == textFont {
		return s
	}
	var decoded strings.Builder
	for _, r := range s {
		if sign := f.sign(r); sign != "" {
			decoded.WriteString(sign)
		} else {
			decoded.WriteRune(unicode.ReplacementChar)
		}
	}
	return decoded.String()
}
