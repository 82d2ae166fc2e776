package gen

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"aimpipe/design/internal/model"
)

var (
	// A block comment and a raw string match only their start, since no pattern can find their end.
	rustToken = regexp.MustCompile(`(?s)//[^\n]*|/\*|[bc]?r#*"|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'|(?:r#)?[\pL\pN\pM_]+|::|\S`)
	rustWord  = regexp.MustCompile(`^(?:r#)?[\pL\pN\pM_]+$`)
)

// rustTokens leaves out comments and raw strings. closed is false if one of them, or a string, has no end.
func rustTokens(text string) (tokens []string, closed bool) {
	for {
		at := rustToken.FindStringIndex(text)
		if at == nil {
			return tokens, true
		}
		token := text[at[0]:at[1]]
		text, closed = text[at[1]:], token != `"`
		switch {
		case strings.HasPrefix(token, "//"):
		case token == "/*":
			text, closed = afterComment(text)
		case token[0] != '"' && strings.HasSuffix(token, `"`):
			_, text, closed = strings.Cut(text, `"`+strings.Trim(token, `bcr"`))
		default:
			tokens = append(tokens, token)
		}
		if !closed {
			return tokens, false
		}
	}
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

// rustItems is what the top level of a Rust file defines.
type rustItems struct {
	names  map[string]bool // of functions, of what `pub use` brings in, and of all that a macro's call mentions
	public []string        // functions
	globs  []string        // each NAME of `use NAME::*`
	hidden bool            // there may be more, from `pub use …::*` or include!
	broken bool            // it is no UTF-8, or is half edited, so the rest cannot be trusted
}

// scanRust reads no further than it must to tell a function from a method, a call, a comment or a string.
func scanRust(text string) rustItems {
	tokens, closed := rustTokens(text)
	items := rustItems{names: map[string]bool{}, broken: !closed || !utf8.ValidString(text)}
	var depth int
	var head []string // the top-level tokens of the item at hand
	for i, token := range tokens {
		isUse, isPublic := slices.Contains(head, "use") && !slices.Contains(head, "fn"), slices.Contains(head, "pub")
		isCall := len(head) > 1 && head[len(head)-1] == "!" && head[len(head)-2] != "#"
		switch {
		case token == "{" || token == "(" || token == "[":
			depth++
			items.hidden = items.hidden || depth == 1 && isCall && head[len(head)-2] == "include"
		case token == "}" || token == ")" || token == "]":
			depth--
			items.broken = items.broken || depth < 0
		case token == "*" && isUse && i > 1:
			items.globs = append(items.globs, tokens[i-2])
			items.hidden = items.hidden || isPublic
		case !rustWord.MatchString(token):
		case isUse:
			if isPublic && i+1 < len(tokens) && tokens[i+1] != "::" && tokens[i+1] != "as" {
				items.names[model.CanonicalIdent(token)] = true
			}
		case isCall && depth > 0:
			items.names[model.CanonicalIdent(token)] = true
		case depth == 0 && len(head) > 0 && head[len(head)-1] == "fn":
			items.names[model.CanonicalIdent(token)] = true
			if isPublic {
				items.public = append(items.public, model.CanonicalIdent(token))
			}
		}
		if depth == 0 && (token == ";" || token == "}") {
			head = head[:0]
		} else if depth == 0 {
			head = append(head, token)
		}
	}
	items.broken = items.broken || depth != 0
	return items
}

// Lacks lists those of names that Rust text does not mention.
func Lacks(text string, names []string) []string {
	tokens, _ := rustTokens(text) // what lies past an open comment or string is not code
	mentioned := map[string]bool{}
	for _, token := range tokens {
		mentioned[model.CanonicalIdent(token)] = true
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
