package timeops

import (
	"cmp"
	"slices"
	"strings"

	"aimpipe/pipeline"
)

// A place is one field of one record.
type place struct {
	record *seenRecord
	field  string
}

// name returns KEY:FIELD, as correlate and the notes call a place.
func (p place) name() string {
	if p.record.Key == "" {
		return strings.TrimSpace(p.record.Instance + " " + p.field)
	}
	return p.record.String() + ":" + p.field
}

// A column is what an op gathers of one place.
type column[T any] struct {
	place
	data T
	// next was asked for after this one last time. Rows repeat the order of their fields, so that mostly saves a lookup.
	next *column[T]
}

// columns are those of all places, in order of appearance.
type columns[T any] struct {
	all     []*column[T]
	byPlace map[place]*column[T]
	last    *column[T]
}

// at returns a place's column, and whether it is new. A new one takes that many bytes of the call's memory.
func (cs *columns[T]) at(c *pipeline.Call, p place, bytes int) (found *column[T], isNew bool, err error) {
	if cs.last != nil && cs.last.next != nil && cs.last.next.place == p {
		cs.last = cs.last.next
		return cs.last, false, nil
	}
	if found := cs.byPlace[p]; found != nil {
		if cs.last != nil {
			cs.last.next = found
		}
		cs.last = found
		return found, false, nil
	}
	if cs.byPlace == nil {
		cs.byPlace = map[place]*column[T]{}
	}
	made := &column[T]{place: p}
	cs.byPlace[p] = made
	cs.all = append(cs.all, made)
	return made, true, c.Hold(bytes + len(p.field))
}

// sort puts the columns in the order in which the params name the records and the fields.
func (cs *columns[T]) sort(fields *fieldSet) {
	slices.SortStableFunc(cs.all, func(a, b *column[T]) int {
		return cmp.Or(a.record.Index-b.record.Index, fields.Place(a.record, a.field)-fields.Place(b.record, b.field))
	})
}
