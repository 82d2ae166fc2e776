package aimx

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// IsPattern reports whether text has a * or a # as a whole segment between dots.
func IsPattern(text string) bool {
	return slices.ContainsFunc(strings.Split(text, "."), func(segment string) bool { return segment == "*" || segment == "#" })
}

// Matches applies an AimX pattern, in which * is one segment between dots and # any number.
func Matches(pattern, key string) bool {
	want, have := strings.Split(pattern, "."), strings.Split(key, ".")
	// On a mismatch the last # takes one more segment.
	w, h, hash, taken := 0, 0, -1, 0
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

// group is records that one wildcard follows.
type group struct {
	pattern string
	keys    []string
}

// safeGroups returns wildcards, widest first, that match only keys in safe and no key twice.
// A wildcard opens a reader on all that it matches, and so would take a mailbox's messages.
func safeGroups(all []string, safe map[string]Record) []group {
	groups := groupsUnder("", all, safe)
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(len(b.keys), len(a.keys)) })
	return groups
}

// groupsUnder takes the keys that begin with prefix, which is empty or ends in a dot. The key
// that lacks only that dot is among them, since # also matches no segment.
func groupsUnder(prefix string, keys []string, safe map[string]Record) (groups []group) {
	harmless := func(keys []string) bool {
		return len(keys) > 1 && plainTopic(prefix) && !slices.ContainsFunc(keys, func(key string) bool { return safe[key].Key == "" })
	}
	if harmless(keys) {
		return []group{{prefix + "#", keys}}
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
			for _, g := range groupsUnder(prefix+segment+".", branches[segment], safe) {
				groups = append(groups, g)
				for _, key := range g.keys {
					taken[key] = true
				}
			}
		}
	}
	if harmless(children) && !slices.ContainsFunc(children, func(key string) bool { return taken[key] }) {
		groups = append(groups, group{prefix + "*", children})
	}
	return groups
}

// repeats holds the current values that a wildcard began with. On AimX 3.0 each comes again as an
// event, unless the instance drops it from the burst, which is no loss. Some servers of 4.0 do so too.
type repeats struct {
	snaps map[string]message
	owed  uint64
	// seen is set once a value has been repeated, which shows that this server does so.
	seen bool
}

func (r *repeats) expect(m message) {
	if r.snaps == nil {
		r.snaps = map[string]message{}
	}
	r.snaps[m.topic] = m
	r.owed++
}

// sift reports whether an event is a repeat, and returns how much of the gap before it is a loss.
func (r *repeats) sift(m message, gap uint64) (repeat bool, lost uint64) {
	if r.owed == 0 {
		return false, gap
	}
	first, expected := r.snaps[m.topic]
	delete(r.snaps, m.topic)
	repeat = expected && first.stamp == m.stamp && sameValue(first.data, m.data)
	r.seen = r.seen || repeat
	var dropped uint64
	if r.seen || !m.stamp.known {
		dropped = min(gap, r.owed)
	}
	r.owed -= dropped
	if expected && r.owed > 0 {
		r.owed--
	}
	if r.owed == 0 {
		r.snaps = nil
	}
	return repeat, gap - dropped
}

// sameValue allows for AimDB's two ways of printing: one sorts an object's members, and widens a 32-bit float.
func sameValue(a, b json.RawMessage) bool {
	return rawjson.EqualBy(gjson.ParseBytes(a), gjson.ParseBytes(b), func(x, y gjson.Result) bool {
		if x.Type == gjson.Number && y.Type == gjson.Number && !rawjson.IsInteger(x.Raw) && (float64(float32(x.Num)) == y.Num || float64(float32(y.Num)) == x.Num) {
			return true
		}
		return rawjson.Equal(x, y)
	})
}
