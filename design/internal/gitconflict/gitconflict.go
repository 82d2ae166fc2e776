// Package gitconflict reads a file in which a git merge has left conflicts.
package gitconflict

import (
	"slices"
	"strings"
)

// Sides returns the file as each side has it, and the lines of the conflicts that are theirs.
func Sides(text string) (ours, theirs string, theirLines []string) {
	const outside, inOurs, inBase, inTheirs = ">>>>>>>", "<<<<<<<", "|||||||", "======="
	var ourText, theirText strings.Builder
	part := outside
	for line := range strings.Lines(text) {
		marker := line[:min(len(line), len(outside))]
		if marker == inOurs || part != outside && slices.Contains([]string{inBase, inTheirs, outside}, marker) {
			part = marker
			continue
		}
		if part == outside || part == inOurs {
			ourText.WriteString(line)
		}
		if part == outside || part == inTheirs {
			theirText.WriteString(line)
		}
		if part == inTheirs {
			theirLines = append(theirLines, line)
		}
	}
	return ourText.String(), theirText.String(), theirLines
}
