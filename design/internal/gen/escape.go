package gen

import (
	"fmt"
	"strings"
	"unicode"
)

// rustString is text as a Rust string literal. Users' text enters Rust in no other way:
// descriptions become #[doc = "…"], never comments.
func rustString(text string) string { return quote(text, `\u{%x}`) }

// TOMLString is text as a TOML 1.0 basic string.
func TOMLString(text string) string { return quote(text, `\U%08X`) }

// quote writes what cannot be seen, such as line ends and bidi controls, in the form of escape.
func quote(text, escape string) string {
	var literal strings.Builder
	literal.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			literal.WriteByte('\\')
			literal.WriteRune(r)
		case r == '\n':
			literal.WriteString(`\n`)
		case unicode.IsPrint(r):
			literal.WriteRune(r)
		default:
			fmt.Fprintf(&literal, escape, r)
		}
	}
	literal.WriteByte('"')
	return literal.String()
}

// MermaidText is text for use inside a quoted label, with all that Mermaid, Markdown
// or HTML would act on written as entities.
func MermaidText(text string) string {
	if text == "" {
		return "#32;" // an empty label does not parse
	}
	var label strings.Builder
	for i, r := range text {
		switch {
		case !unicode.IsGraphic(r):
			fmt.Fprintf(&label, "#92;u{%x}", r) // an entity would be drawn as the control itself
		case plainInMermaid(text[:i], r, text[i:]):
			label.WriteRune(r)
		default:
			fmt.Fprintf(&label, "#%d;", r)
		}
	}
	return label.String()
}

// plainInMermaid reports whether r, the start of rest, means only itself.
func plainInMermaid(before string, r rune, rest string) bool {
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

// oneLine folds white space, so that rustdoc finds no code block in a description to run as a test.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
