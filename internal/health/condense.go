package health

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"aimpipe/internal/fault"
)

// SortEvents puts events in order of time. At one instant, a restart or a write comes before what it has changed.
func SortEvents(events []TimelineEvent) {
	rank := func(e TimelineEvent) int {
		if e.Kind == KindRestart || e.Kind == KindWrite {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(events, func(a, b TimelineEvent) int {
		return cmp.Or(a.At.Compare(b.At.Time), cmp.Compare(a.Instance, b.Instance), rank(a)-rank(b))
	})
}

// isMoment reports whether the event has no length, so that the lack of an end does not mean that it lasts.
func (e TimelineEvent) isMoment() bool {
	return e.Count == 0 && (e.Kind == KindChanged || e.Kind == KindRestart || e.Kind == KindWrite)
}

// tally sums up like events, oldest first, as one row.
type tally struct {
	first, last TimelineEvent
	count       int
	severity    Severity
	between     time.Duration
	// These list what the events were about, as far as a message would name them.
	instances, keys, fields, findings []string
}

func (t *tally) add(event TimelineEvent) {
	if t.count == 0 {
		t.first = event
	} else if !t.last.End.IsZero() {
		t.between += max(event.At.Sub(t.last.End.Time), 0)
	}
	t.last = event
	t.count += max(event.Count, 1)
	t.severity = max(t.severity, event.Severity)
	addName := func(names *[]string, name string) {
		if len(*names) <= keysShown && !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	addName(&t.instances, event.Instance)
	addName(&t.keys, event.RecordKey)
	addName(&t.fields, event.Field)
	addName(&t.findings, event.Finding)
}

// row keeps of the events what they have in common.
func (t *tally) row() TimelineEvent {
	row := TimelineEvent{At: t.first.At, Kind: t.first.Kind, Fixed: t.first.Fixed, Severity: t.severity, End: t.last.End, Count: t.count, between: t.between}
	if t.last.isMoment() {
		row.End = t.last.At
	}
	row.lastMessage = cmp.Or(t.last.lastMessage, t.last.Message)
	row.Message = fmt.Sprintf("%d times; the last: %s", t.count, row.lastMessage)
	if len(t.instances) == 1 {
		row.Instance = t.first.Instance
	}
	if len(t.findings) == 1 {
		row.Finding = t.first.Finding
	}
	if len(t.keys) == 1 {
		row.RecordKey = t.first.RecordKey
	}
	switch {
	case len(t.instances) > 1 && len(t.keys) == 1:
		row.Message = fmt.Sprintf("%d times, on several members, among them %s; the last: %s", t.count, firstOf(t.instances), row.lastMessage)
	case len(t.instances) > 1:
		row.Message = fmt.Sprintf("%d times, on several members, among them %s", t.count, firstOf(t.instances))
	case len(t.keys) > 1:
		row.Message = fmt.Sprintf("%d times, on several records, among them %s", t.count, firstOf(t.keys))
	case len(t.fields) == 1:
		row.Field = t.first.Field
		row.From = t.first.From
		row.To = t.last.To
	}
	return row
}

// firstOf names the first few, and does not count the rest, since a tally does not know them all.
func firstOf(names []string) string { return fault.Join(names[:min(len(names), keysShown)], keysShown) }

// Condense sums up like events until their JSON has at most that many bytes, or no more can be summed up.
// It starts with what matters least, and never merges the faults of different records or members.
func Condense(events []TimelineEvent, maxBytes int) []TimelineEvent {
	fits := func(rows []TimelineEvent) bool {
		text, _ := json.Marshal(rows) // Their raw parts came as JSON.
		return len(text) <= maxBytes
	}
	ofInstance := func(e TimelineEvent) rowKind { return rowKind{kind: e.Kind, instance: e.Instance} }
	ofKeyInFleet := func(e TimelineEvent) rowKind { return rowKind{kind: e.Kind, key: e.RecordKey} }
	ofFleet := func(e TimelineEvent) rowKind { return rowKind{kind: e.Kind} }
	for _, step := range []struct {
		kinds []string
		alike func(TimelineEvent) rowKind
	}{
		{[]string{KindChanged, KindAnomaly}, rowKindOf},
		{[]string{KindChanged}, ofKeyInFleet},
		{[]string{KindFault, KindDown, KindRestart, KindUnrecorded, KindWrite}, rowKindOf},
		{[]string{KindAnomaly}, ofKeyInFleet},
		{[]string{KindAnomaly}, ofInstance},
		{[]string{KindChanged}, ofFleet},
		{[]string{KindAnomaly}, ofFleet},
	} {
		if fits(events) {
			break
		}
		// A step goes only as far as it must, so that as much as possible is told in full.
		groups := largestGroups(events, step.kinds, step.alike)
		needed := sort.Search(len(groups), func(n int) bool { return fits(merge(events, groups[:n])) })
		events = merge(events, groups[:needed])
	}
	return events
}

// largestGroups returns the positions of the events that are alike, the largest group first. The changes of fixed records are in none.
func largestGroups(events []TimelineEvent, kinds []string, alike func(TimelineEvent) rowKind) [][]int {
	positions := map[rowKind][]int{}
	for i, event := range events {
		if slices.Contains(kinds, event.Kind) && !event.Fixed {
			positions[alike(event)] = append(positions[alike(event)], i)
		}
	}
	groups := slices.SortedFunc(maps.Values(positions), func(a, b []int) int { return cmp.Or(len(b)-len(a), a[0]-b[0]) })
	return slices.DeleteFunc(groups, func(group []int) bool { return len(group) == 1 })
}

// merge puts one row in the place of each group's first event, and leaves out its others.
func merge(events []TimelineEvent, groups [][]int) []TimelineEvent {
	merged := slices.Clone(events)
	for _, group := range groups {
		var sum tally
		for _, i := range group {
			sum.add(events[i])
			merged[i] = TimelineEvent{}
		}
		merged[group[0]] = sum.row()
	}
	return slices.DeleteFunc(merged, func(e TimelineEvent) bool { return e.Kind == "" })
}
