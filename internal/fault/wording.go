package fault

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// MaxSource is the longest expression or path, in characters.
const MaxSource = 2000

// Clip keeps at most that many bytes of text, in whole characters, and marks a cut.
func Clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	end := most
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}

// Preview shortens text for a message.
func Preview(text string) string { return Clip(text, 80) }

// Quote shows a caller's text in a message, escaped and kept short.
func Quote(text string) string { return strconv.Quote(Preview(text)) }

// Near returns up to three of the known names that name was likely meant to be, best first.
func Near(name string, known []string) []string {
	const longest, most = 200, 3
	type match struct {
		name     string
		distance int
	}
	name = strings.ToLower(name)
	if name == "" || len(name) > longest {
		return nil
	}
	allowed := min(2+len(name)/12, (len(name)+1)/2) // a swap of two letters costs 2
	var matches []match
	for _, candidate := range known {
		lower, distance := strings.ToLower(candidate), allowed+1
		if max(len(lower)-len(name), len(name)-len(lower)) <= allowed {
			distance = levenshtein.ComputeDistance(name, lower)
		}
		if distance <= allowed {
			matches = append(matches, match{candidate, distance})
		} else if min(len(name), len(lower)) >= 3 && (strings.Contains(lower, name) || strings.Contains(name, lower)) {
			matches = append(matches, match{candidate, allowed + 1})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.distance, b.distance) })
	var names []string
	for _, m := range matches[:min(len(matches), most)] {
		if m.distance == matches[0].distance {
			names = append(names, m.name)
		}
	}
	return names
}

// DidYouMean words the near names as a hint, or returns "" if there are none.
func DidYouMean(name string, known []string) string {
	near := Near(name, known)
	if len(near) == 0 {
		return ""
	}
	for i := range near {
		near[i] = Quote(near[i])
	}
	return "did you mean " + strings.Join(near, " or ") + "?"
}

// Suggest offers the near names, or else lists the known ones under the plural noun what.
func Suggest(name string, known []string, what string) string {
	return cmp.Or(DidYouMean(name, known), Listing(known, what))
}

// SuggestAndList offers the near names and also lists the known ones.
func SuggestAndList(name string, known []string, what string) string {
	return strings.TrimSpace(DidYouMean(name, known) + " " + Listing(known, what))
}

// Listing names the things that there are.
func Listing(known []string, what string) string {
	if len(known) == 0 {
		return "there are no " + what
	}
	return "the " + what + " are " + Join(known, 24)
}

// Join lists at most that many names, and counts the rest.
func Join(names []string, most int) string {
	shown := make([]string, min(len(names), most))
	for i := range shown {
		shown[i] = Preview(names[i])
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-most)
	}
	return strings.Join(shown, ", ")
}
