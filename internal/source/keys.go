package source

import (
	"slices"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

// expand replaces the patterns of a query by the available keys that they match. It also returns the
// error for the first pattern that matches none, unless the query allows for that.
func expand(q sample.Query, available []string) (keys []string, unmatched *fault.Error) {
	seen := map[string]bool{}
	for _, key := range q.Except {
		seen[key] = true
	}
	for _, name := range q.Keys {
		matching := []string{name}
		if aimx.IsPattern(name) {
			matching = slices.DeleteFunc(slices.Clone(available), func(key string) bool { return !aimx.Matches(name, key) })
		}
		if len(matching) == 0 && unmatched == nil && !q.Optional && !matchesAny(name, q.Except) {
			sorted := slices.Compact(slices.Sorted(slices.Values(available)))
			unmatched = fault.New(fault.CodeNotFound, "no record matches %s", fault.Quote(name)).
				WithHint("* stands for one part between dots, and # for any number; %s", fault.Listing(sorted, "records"))
		}
		for _, key := range matching {
			if !seen[key] {
				seen[key] = true
				keys = append(keys, key)
			}
		}
	}
	return keys, unmatched
}

func matchesAny(pattern string, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return aimx.Matches(pattern, key) })
}

func hasPattern(q sample.Query) bool { return slices.ContainsFunc(q.Keys, aimx.IsPattern) }

// insistsOn reports whether a query names the key itself, so that its absence deserves a word.
func insistsOn(q sample.Query, key string) bool { return !q.Optional && slices.Contains(q.Keys, key) }
