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

func isAlphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}

// oneLine folds white space, so that rustdoc finds no code block in a description to run as a test.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
