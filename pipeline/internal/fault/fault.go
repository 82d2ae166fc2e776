// Package fault is the error that every part of a pipeline reports, and the wording of its hints.
package fault

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"aimpipe/pipeline/rawjson"
)

// Code is the kind of a failure.
type Code string

// The codes that the internal packages raise; package pipeline has them all.
const (
	CodeInvalid  Code = "invalid"
	CodeNotFound Code = "not_found"
	CodeLimit    Code = "limit"
)

// MaxSource is the longest expression or path, in characters.
const MaxSource = 2000

// Error is a failure as the caller sees it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Hint gives the fix.
	Hint string `json:"hint,omitempty"`
	// Applied is "yes", "no" or "unknown" on the error of a write.
	Applied string `json:"applied,omitempty"`
	// Step counts from 1, and is set when one step's fault kept the whole list from running.
	Step int `json:"step,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// New makes an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid makes an error about the caller's input.
func Invalid(format string, args ...any) *Error { return New(CodeInvalid, format, args...) }

// Within returns a copy of e whose message starts with where it happened.
func Within(e *Error, place string) *Error {
	placed := *e
	placed.Message = place + ": " + e.Message
	return &placed
}

// Quote shows a caller's text in a message, escaped and kept short.
func Quote(text string) string { return strconv.Quote(rawjson.Preview(text)) }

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
		shown[i] = rawjson.Preview(names[i])
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-most)
	}
	return strings.Join(shown, ", ")
}
