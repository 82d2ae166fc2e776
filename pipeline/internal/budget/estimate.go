// Package budget makes an answer fit a number of tokens, and keeps what it cut for recall.
package budget

import "strings"

// Estimate counts tokens without a tokenizer, whose tables would double the program's memory.
// It errs on the high side: a test holds it against o200k.
func Estimate(text string) int {
	tokens := 0
	for i := 0; i < len(text); {
		start, kind := i, classOf(text[i])
		for i < len(text) && classOf(text[i]) == kind {
			i++
		}
		switch n := i - start; kind {
		case letter:
			tokens += wordTokens(text[start:i])
		case digit:
			tokens += (n + 2) / 3
		case space:
			// One space joins the word after it, but not a number.
			if n > 1 || i < len(text) && classOf(text[i]) == digit {
				tokens += (n + 15) / 16
			}
		case punctuation:
			// The _ of a snake_case name joins the word after it.
			if n > 1 || text[start] != '_' || i == len(text) || classOf(text[i]) != letter {
				tokens += (n + 1) / 2
			}
		case wide:
			tokens += (2*n + 2) / 3
		}
	}
	return tokens + (tokens+19)/20 // a margin of 5%
}

type class byte

const (
	punctuation class = iota
	letter
	digit
	space
	wide
)

func classOf(c byte) class {
	switch {
	case 'a' <= c|0x20 && c|0x20 <= 'z':
		return letter
	case '0' <= c && c <= '9':
		return digit
	case c == ' ':
		return space
	case c >= 0x80:
		return wide
	}
	return punctuation
}

// wordTokens estimates a run of letters. A real word takes a token for about five letters. An id or
// base64 takes many more, and shows itself by capitals in the middle and by consonants in a row.
func wordTokens(word string) int {
	fifths, consonants := len(word), 0
	for i := range len(word) {
		consonants++
		if strings.IndexByte("aeiou", word[i]|0x20) >= 0 {
			consonants = 0
		}
		if consonants > 2 {
			fifths += 4
		}
		if i > 0 && word[i] < 'a' {
			fifths += 3
		}
	}
	return min(len(word), max(1, (fifths+3)/5))
}
