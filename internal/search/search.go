// Package search ranks texts by how well they fit a few words.
package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// Match is a text that fits a query.
type Match struct {
	Index int
	Score float64
}

// Rank returns the texts that share a word with the query, best first, by BM25. It ignores case
// and English word forms, and takes CamelCase and snake_case names both whole and word by word.
func Rank(query string, texts []string) []Match {
	const saturation, lengthWeight = 1.2, 0.75
	stems := stemmer{}
	wanted := map[string]int{} // the position of each of the query's terms
	for _, term := range stems.terms(query) {
		if _, ok := wanted[term]; !ok {
			wanted[term] = len(wanted)
		}
	}
	counts, lengths := make([]map[int]float64, len(texts)), make([]float64, len(texts))
	textsWith, meanLength := make([]float64, len(wanted)), 0.0
	for i, text := range texts {
		counts[i] = map[int]float64{}
		for _, term := range stems.terms(text) {
			lengths[i]++
			if t, ok := wanted[term]; ok {
				counts[i][t]++
				if counts[i][t] == 1 {
					textsWith[t]++
				}
			}
		}
		meanLength += lengths[i] / float64(len(texts))
	}
	var matches []Match
	for i := range texts {
		if len(counts[i]) == 0 {
			continue
		}
		score := 0.0
		for t, with := range textsWith {
			rarity := math.Log(1 + (float64(len(texts))-with+0.5)/(with+0.5))
			score += rarity * counts[i][t] * (saturation + 1) / (counts[i][t] + saturation*(1-lengthWeight+lengthWeight*lengths[i]/meanLength))
		}
		matches = append(matches, Match{i, score})
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	return matches
}

// stemmer remembers stems, since texts repeat their words.
type stemmer map[string]string

func (s stemmer) terms(text string) []string {
	var terms []string
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		words := splitName(name)
		if len(words) > 1 {
			words = append(words, strings.Join(words, ""))
		}
		for _, word := range words {
			word = strings.ToLower(word)
			if english.IsStopWord(word) {
				continue
			}
			if _, ok := s[word]; !ok {
				s[word] = english.Stem(word, true)
			}
			terms = append(terms, s[word])
		}
	}
	return terms
}

// splitName breaks at _ and where a capital starts a word: CO2Level gives CO2 and Level.
func splitName(name string) []string {
	var words []string
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' }) {
		runes, start := []rune(part), 0
		for i := 1; i < len(runes); i++ {
			if unicode.IsUpper(runes[i]) && (!unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
				words = append(words, string(runes[start:i]))
				start = i
			}
		}
		words = append(words, string(runes[start:]))
	}
	return words
}
