package timeops

import (
	"slices"
	"strings"

	"aimpipe/internal/fault"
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
	// index is its place among all columns in order of appearance, and rank that of its field in the param field.
	index, rank int
	// next was asked for after this one last time. Rows repeat the order of their fields, so that mostly saves a lookup.
	next *column[T]
}

// columns are those of all places, in order of appearance.
type columns[T any] struct {
	pass   *readPass
	fields *fieldSet

	all      []*column[T]
	byRecord [][]*column[T] // by the record's index
	byPlace  map[place]*column[T]
	last     *column[T]
	// counters names the fields that a result lacks because they only rise.
	counters []string
}

func newColumns[T any](r *readPass, fields *fieldSet) *columns[T] {
	return &columns[T]{pass: r, fields: fields, byPlace: map[place]*column[T]{}, last: &column[T]{}}
}

// at returns a place's column, which it makes if need be.
func (cs *columns[T]) at(p place) *column[T] {
	if cs.last.next == nil || cs.last.next.place != p {
		cs.last.next = cs.byPlace[p]
	}
	if cs.last.next == nil {
		cs.last.next = cs.add(p)
	}
	cs.last = cs.last.next
	return cs.last
}

func (cs *columns[T]) add(p place) *column[T] {
	const columnBytes = 768
	cs.pass.charge(columnBytes + len(p.field))
	made := &column[T]{place: p, index: len(cs.all), rank: cs.fields.Place(p.record, p.field)}
	for len(cs.byRecord) <= p.record.Index {
		cs.byRecord = append(cs.byRecord, nil)
	}
	cs.all = append(cs.all, made)
	cs.byRecord[p.record.Index] = append(cs.byRecord[p.record.Index], made)
	cs.byPlace[p] = made
	return made
}

// of returns the columns of a record.
func (cs *columns[T]) of(r *seenRecord) []*column[T] {
	if r.Index >= len(cs.byRecord) {
		return nil
	}
	return cs.byRecord[r.Index]
}

// sort puts the columns in the order in which the params name the records and the fields.
func (cs *columns[T]) sort() {
	for _, ofRecord := range cs.byRecord {
		slices.SortStableFunc(ofRecord, func(a, b *column[T]) int { return a.rank - b.rank })
	}
	cs.all = slices.Concat(cs.byRecord...)
}

// withoutCounters leaves out the counters and clocks, unless the fields were named or nothing else would be left.
func (cs *columns[T]) withoutCounters(list []*column[T], onlyRises func(*column[T]) bool) []*column[T] {
	readings := slices.DeleteFunc(slices.Clone(list), onlyRises)
	if cs.fields.Named != nil || len(readings) == 0 {
		return list
	}
	for _, c := range list {
		if onlyRises(c) && !slices.Contains(cs.counters, c.field) {
			cs.counters = append(cs.counters, c.field)
		}
	}
	return readings
}

// noteCounters names the fields that withoutCounters has left out.
func (cs *columns[T]) noteCounters() {
	if cs.counters != nil {
		cs.pass.Call.Note("left out as counters or clocks, unless named in field: %s", fault.Join(slices.Sorted(slices.Values(cs.counters)), namesInNote))
	}
}
