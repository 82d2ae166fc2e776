// Package mermaid keeps a user's text from becoming syntax in a Mermaid diagram.
package mermaid

import (
	"fmt"
	"strings"
	"unicode"
)

// Text is text for use inside a quoted label, with all that Mermaid, Markdown
// or HTML would act on written as entities.
func Text(text string) string {
	if text == "" {
		return "#32;" // an empty label does not parse
	}
	var label strings.Builder
	for i, r := range text {
		switch {
		case !unicode.IsGraphic(r):
			fmt.Fprintf(&label, "#92;u{%x}", r) // an entity would be drawn as the control itself
		case isPlain(text[:i], r, text[i:]):
			label.WriteRune(r)
		default:
			fmt.Fprintf(&label, "#%d;", r)
		}
	}
	return label.String()
}

// isPlain reports whether r, the start of rest, means only itself.
func isPlain(before string, r rune, rest string) bool {
	// Mermaid looks for these even inside quotes.
	for _, word := range []string{"direction ", "style", "classDef", ":fa-"} {
		if strings.HasPrefix(rest, word) {
			return false
		}
	}
	switch {
	case unicode.IsLetter(r):
		return true
	case before == "":
		return false // could open a Markdown list or heading
	case r == '_':
		return isAlphanumeric(before[len(before)-1]) // only at the start of a word does it open emphasis
	}
	return unicode.IsDigit(r) || strings.ContainsRune(" -./:{},=?+", r)
}

func isAlphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}
