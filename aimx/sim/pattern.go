package sim

import "strings"

// topicMatches applies a pattern of AimX 3.0: * is one segment and # any number of them.
func topicMatches(pattern, key string) bool {
	return wildcardMatches(strings.Split(pattern, "."), strings.Split(key, "."), "#", "*")
}

// globMatches applies a query pattern of AimX 1.0: * is any run of characters.
func globMatches(pattern, name string) bool {
	return wildcardMatches(strings.Split(pattern, ""), strings.Split(name, ""), "*", "")
}

func wildcardMatches(pattern, parts []string, anyRun, anyOne string) bool {
	// matched[i] says whether the pattern so far matches the first i parts.
	matched := make([]bool, len(parts)+1)
	matched[0] = true
	for _, want := range pattern {
		next := make([]bool, len(matched))
		next[0] = want == anyRun && matched[0]
		for i, part := range parts {
			if want == anyRun {
				next[i+1] = matched[i+1] || next[i]
			} else {
				next[i+1] = matched[i] && (want == part || want == anyOne)
			}
		}
		matched = next
	}
	return matched[len(parts)]
}
