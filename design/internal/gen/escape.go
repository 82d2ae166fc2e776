package gen

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"aimpipe/internal/tomldoc"
)

// rustString is text as a Rust string literal. Users' text enters Rust in no other way:
// descriptions become #[doc = "…"], never comments.
func rustString(text string) string {
	// Rust and TOML differ only in how they spell a character by its number.
	return tomlEscape.ReplaceAllStringFunc(tomldoc.Quote(text), func(escape string) string {
		if escape == `\\` {
			return escape
		}
		number, _ := strconv.ParseUint(escape[2:], 16, 32) // the pattern has matched its digits
		return fmt.Sprintf(`\u{%x}`, number)
	})
}

// tomlEscape also matches an escaped backslash, so that a U after one is not taken for an escape.
var tomlEscape = regexp.MustCompile(`\\\\|\\U[0-9A-F]{8}`)

// oneLine folds white space, so that rustdoc finds no code block in a description to run as a test.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// rustList is texts as the items of a Rust array.
func rustList(texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = rustString(text)
	}
	return strings.Join(literals, ", ")
}
