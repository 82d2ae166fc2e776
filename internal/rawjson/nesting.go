package rawjson

import (
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxNesting is how deep JSON may be nested. Walking a value reads each level again, so depth multiplies the work.
const MaxNesting = 128

// IsSound reports whether text from a file is JSON in UTF-8 that is not nested too deep.
func IsSound(text []byte) bool {
	if len(text) > 2*MaxNesting && TooDeep(text) { // Each level takes two characters.
		return false
	}
	return gjson.ValidBytes(text) && utf8.Valid(text)
}

// TooDeep reports whether text, which need not be valid, is nested deeper than [MaxNesting].
func TooDeep[T string | []byte](text T) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= MaxNesting; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == ']' || c == '}'):
			depth--
		case !quoted && (c == '[' || c == '{'):
			depth++
		}
	}
	return depth > MaxNesting
}
