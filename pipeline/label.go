package pipeline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// longestItem is the size of the largest item that a model is shown in full, and of the longest label.
const longestItem = 200

// namingFields may name an element, best first. The empty one is the element itself, and label
// is what an earlier each has called it. A record's name is that of its type, so its key comes first.
var namingFields = []string{"", "label", "record_key", "name", "endpoint", "key", "id", "item"}

// labelsOf names the elements of an each: by a field that tells them apart, else by several, else by position.
func labelsOf(items []gjson.Result) []string {
	joined := make([]string, len(items))
	for _, field := range namingFields {
		names := namesIn(items, field)
		if names == nil {
			continue
		}
		if field == "" || areDistinct(names) {
			return names
		}
		for i, name := range names {
			joined[i] = joinLabels(joined[i], name)
		}
	}
	if len(items) > 1 && areDistinct(joined) {
		return joined
	}
	for i := range joined {
		joined[i] = "#" + strconv.Itoa(i+1)
	}
	return joined
}

// namesIn returns that field of every item, or nil unless all are short texts or numbers.
func namesIn(items []gjson.Result, field string) (names []string) {
	for _, value := range items {
		if field != "" {
			value = rawjson.Member(value, field)
		}
		name := value.Str
		if value.Type == gjson.Number {
			name = value.Raw
		}
		if name == "" || len(name) > longestItem {
			return nil
		}
		names = append(names, name)
	}
	return names
}

func areDistinct(names []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names)
}

// joinLabels joins the label of a group's element with that of something inside it. Either may be empty.
func joinLabels(outer, inner string) string {
	if outer == "" || inner == "" {
		return outer + inner
	}
	return outer + " / " + inner
}

// shownItem leaves an object with only the fields that the step referred to.
func (s *step) shownItem(item gjson.Result) string {
	if !item.IsObject() {
		return item.Raw
	}
	var shown rawjson.Object
	var names []string
	for _, reference := range s.itemRefs {
		name, ok := reference.Path.First()
		member := rawjson.Member(item, name)
		if !ok || !member.Exists() && !reference.Path.Optional() {
			return item.Raw
		}
		if member.Exists() && !slices.Contains(names, name) {
			names = append(names, name)
			shown.Add(name, member.Raw)
		}
	}
	return shown.String()
}

// identity returns the members that say which element an entry is about: item, label or both.
// A script always gets both. A model gets the label in place of a large item, and beside a small one
// only where it adds something: in an error, or for an entry of an earlier each.
func (e Entry) identity(forModel bool) string {
	label := rawjson.Quote(e.Label)
	switch {
	case e.Item == "" && e.Label == "":
		return ""
	case e.Item == "" || forModel && len(e.Item) > longestItem:
		return `"label":` + label + ","
	case forModel && (e.Item == e.Label || strings.Contains(e.Item, label) || e.Err == nil && !e.chained):
		return `"item":` + e.Item + ","
	}
	return `"item":` + e.Item + `,"label":` + label + ","
}
