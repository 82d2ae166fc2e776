// Package rustcode reads just enough of a user's Rust to find its functions and the names that it uses.
// It tells code from comments and strings, and an item from the next. It knows nothing of types.
package rustcode

import (
	"regexp"
	"strings"

	"aimpipe/design/internal/model"
)

var (
	rustToken = regexp.MustCompile(`(?s)` + strings.Join([]string{
		`//[^\n]*`,
		// A block comment and a raw string match only their start, since no pattern can find their end.
		`/\*`, `[bc]?r#*"`,
		`[bc]?"(?:\\.|[^"\\])*"`, `b?'(?:\\.[^']*|[^'\\])'`,
		`\d[\d_]*(?:\.\d[\d_]*)?(?:[eE][-+]\d)?\w*`,
		`(?:r#)?[\pL\pN\pM_]+`,
		// << and >> stay two tokens each, since they also open and close generic arguments.
		`::|->|=>|&&|\|\||\.\.=?|[-+*/%^&|<>=!]=`, `\S`,
	}, "|"))
	rawStringStart = regexp.MustCompile(`^[bc]?r(#*)"$`)
	rustWord       = regexp.MustCompile(`^(?:r#)?[\pL\pN\pM_]+$`)
)

// token is a word, a string or a punctuation mark, with the offset at which it ends.
type token struct {
	text string
	end  int
}

// tokenize leaves out comments, and the text of raw strings. closed is false if one of them, or a string, has no end.
func tokenize(source string) (tokens []token, closed bool) {
	rest := source
	for {
		at := rustToken.FindStringIndex(rest)
		if at == nil {
			return tokens, true
		}
		text := rest[at[0]:at[1]]
		rest, closed = rest[at[1]:], text != `"`
		switch raw := rawStringStart.FindStringSubmatch(text); {
		case text == "/*":
			rest, closed = afterComment(rest)
		case raw != nil:
			_, rest, closed = strings.Cut(rest, `"`+raw[1])
			tokens = append(tokens, token{`r""`, len(source) - len(rest)})
		case !strings.HasPrefix(text, "//"):
			tokens = append(tokens, token{model.CanonicalIdent(text), len(source) - len(rest)})
		}
		if !closed {
			return tokens, false
		}
	}
}

// Tokens returns the code of a text. What lies past an open comment or string is not code.
func Tokens(source string) []string {
	tokens, _ := tokenize(source)
	texts := make([]string, len(tokens))
	for i, t := range tokens {
		texts[i] = t.text
	}
	return texts
}

// IsWord reports whether a token is a name, a keyword or a number.
func IsWord(token string) bool { return rustWord.MatchString(token) }

// Nesting is 1 for a token that opens a bracket, -1 for one that closes it, and 0 for any other.
func Nesting(token string) int {
	switch token {
	case "{", "(", "[":
		return 1
	case "}", ")", "]":
		return -1
	}
	return 0
}

// afterComment skips the rest of a block comment. Rust's nest.
func afterComment(text string) (rest string, closed bool) {
	depth := 1
	for depth > 0 && len(text) > 1 {
		switch text[:2] {
		case "/*":
			depth, text = depth+1, text[2:]
		case "*/":
			depth, text = depth-1, text[2:]
		default:
			text = text[1:]
		}
	}
	return text, depth == 0
}

// Lacks lists those of names that Rust text does not mention.
func Lacks(text string, names []string) []string {
	mentioned := map[string]bool{}
	for _, token := range Tokens(text) {
		mentioned[token] = true
	}
	var missing []string
	for _, name := range names {
		if canonical := model.CanonicalIdent(name); !mentioned[canonical] {
			mentioned[canonical] = true
			missing = append(missing, name)
		}
	}
	return missing
}
