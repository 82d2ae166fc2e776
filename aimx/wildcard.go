package aimx

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"aimpipe/aimx/internal/wire"
)

// IsPattern reports whether text has a * or a # as a whole segment between dots.
func IsPattern(text string) bool {
	return slices.ContainsFunc(strings.Split(text, "."), func(segment string) bool { return segment == "*" || segment == "#" })
}

// Matches applies an AimX pattern, in which * is one segment between dots and # any number.
func Matches(pattern, key string) bool {
	want, have := strings.Split(pattern, "."), strings.Split(key, ".")
	// w and h walk through the two. On a mismatch the last #, at hash, takes one more segment, up to taken.
	var w, h, taken int
	hash := -1
	for h < len(have) {
		switch {
		case w < len(want) && want[w] == "#":
			hash, taken = w, h
			w++
		case w < len(want) && (want[w] == "*" || want[w] == have[h]):
			w, h = w+1, h+1
		case hash >= 0:
			taken++
			w, h = hash+1, taken
		default:
			return false
		}
	}
	return !slices.ContainsFunc(want[w:], func(segment string) bool { return segment != "#" })
}

// wildcard is records that one wildcard follows.
type wildcard struct {
	pattern string
	keys    []string
}

// safeWildcards returns wildcards, widest first, that match only keys in safe and no key twice.
// A wildcard opens a reader on all that it matches, and so would take a mailbox's messages.
func safeWildcards(all []string, safe map[string]Record) []wildcard {
	groups := wildcardsUnder("", all, safe)
	slices.SortStableFunc(groups, func(a, b wildcard) int { return cmp.Compare(len(b.keys), len(a.keys)) })
	return groups
}

// wildcardsUnder takes the keys that begin with prefix, which is empty or ends in a dot. The key
// that lacks only that dot is among them, since # also matches no segment.
func wildcardsUnder(prefix string, keys []string, safe map[string]Record) (groups []wildcard) {
	harmless := func(keys []string) bool {
		return len(keys) > 1 && wire.IsPlainTopic(prefix) && !slices.ContainsFunc(keys, func(key string) bool { return safe[key].Key == "" })
	}
	if harmless(keys) {
		return []wildcard{{prefix + "#", keys}}
	}
	var children []string
	branches := map[string][]string{}
	for _, key := range keys {
		rest, below := strings.CutPrefix(key, prefix)
		if !below {
			continue
		}
		segment, _, deeper := strings.Cut(rest, ".")
		branches[segment] = append(branches[segment], key)
		if !deeper {
			children = append(children, key)
		}
	}
	taken := map[string]bool{}
	for _, segment := range slices.Sorted(maps.Keys(branches)) {
		if len(branches[segment]) > 1 {
			for _, g := range wildcardsUnder(prefix+segment+".", branches[segment], safe) {
				groups = append(groups, g)
				for _, key := range g.keys {
					taken[key] = true
				}
			}
		}
	}
	if harmless(children) && !slices.ContainsFunc(children, func(key string) bool { return taken[key] }) {
		groups = append(groups, wildcard{prefix + "*", children})
	}
	return groups
}
