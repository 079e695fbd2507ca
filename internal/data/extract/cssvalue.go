package extract

import (
	"slices"
	"strconv"
	"strings"
)

// cssProperty is one that decides whether text is seen, or what it says.
type cssProperty int

const (
	cssDisplay cssProperty = iota
	cssVisibility
	cssFontSize
	cssDecoration
	cssVerticalAlign
	cssProperties
)

type cssEffect int

const (
	noEffect cssEffect = iota
	hides
	strikes
	raises
	lowers
)

// A setting's rank is one of these, plus its place in the file and perhaps importantRank.
const (
	tagRank int64 = (iota + 1) << 32
	classRank
	idRank
	// unsureRank is that of a rule which may or may not apply. It can only undo an effect.
	unsureRank
	inlineRank
	importantRank
)

type cssSetting struct {
	effect cssEffect
	rank   int64
}

// cssSettings holds the highest setting of each property.
type cssSettings [cssProperties]cssSetting

func (s *cssSettings) take(property cssProperty, setting cssSetting) {
	if setting.rank >= s[property].rank {
		s[property] = setting
	}
}

// parseDeclaration reads one in lower case. It does not know those that leave the inherited value in force.
func parseDeclaration(declaration string, rank int64) (_ cssProperty, _ cssSetting, known bool) {
	name, value, _ := strings.Cut(declaration, ":")
	value, priority, _ := strings.Cut(value, "!")
	if strings.TrimSpace(priority) == "important" {
		rank += importantRank
	}
	when := func(holds bool, effect cssEffect) cssSetting {
		if !holds {
			effect = noEffect
		}
		return cssSetting{effect, rank}
	}
	switch value = strings.TrimSpace(value); strings.TrimSpace(name) {
	case "display":
		return cssDisplay, when(value == "none", hides), true
	case "visibility":
		return cssVisibility, when(value == "hidden" || value == "collapse", hides), value != "inherit"
	case "font":
		// As in 0/0 serif.
		size, _, _ := strings.Cut(value, "/")
		return cssFontSize, when(size != value && isZero(size), hides), value != "inherit"
	case "font-size":
		relative := strings.HasSuffix(value, "%") || strings.HasSuffix(value, "em") && !strings.HasSuffix(value, "rem") ||
			slices.Contains([]string{"inherit", "smaller", "larger"}, value)
		return cssFontSize, when(isZero(value), hides), isZero(value) || !relative
	case "text-decoration", "text-decoration-line":
		return cssDecoration, when(strings.Contains(value, "line-through"), strikes), true
	case "vertical-align":
		if value == "sub" {
			return cssVerticalAlign, cssSetting{lowers, rank}, true
		}
		return cssVerticalAlign, when(value == "super", raises), true
	}
	return 0, cssSetting{}, false
}

func isZero(length string) bool {
	number, err := strconv.ParseFloat(strings.TrimRight(length, "abcdefghijklmnopqrstuvwxyz%"), 64)
	return err == nil && number == 0
}
