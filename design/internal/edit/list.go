package edit

import (
	"reflect"
	"slices"

	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
)

// entry is a table at the top of the file while it is edited.
type entry struct {
	table   reflect.Value
	deleted bool
}

// list holds the records, tasks, binaries or decisions, indexed so that many changes stay cheap.
type list struct {
	key     *schema.Field
	entries []*entry
	named   map[string][]*entry
	renamed map[string]*entry // by the name that it had
	deleted map[string]bool   // true if with cascade
}

func newList(key *schema.Field, tables reflect.Value) *list {
	l := &list{key: key, named: map[string][]*entry{}, renamed: map[string]*entry{}, deleted: map[string]bool{}}
	for i := range tables.Len() {
		l.add(&entry{table: tables.Index(i)})
	}
	return l
}

// nameOf is what tells a table from the others in its list; "" for a decision.
func nameOf(table reflect.Value) string {
	if key := schema.FieldsOf(table.Type()).NameField(); key != nil {
		return key.In(table).String()
	}
	return ""
}

func (l *list) add(e *entry) {
	l.entries = append(l.entries, e)
	l.index(e)
}

func (l *list) index(e *entry) {
	if name := nameOf(e.table); l.key.Name != "decisions" {
		l.named[name] = append(l.named[name], e)
	}
}

func (l *list) unindex(e *entry) {
	name := nameOf(e.table)
	l.named[name] = slices.DeleteFunc(l.named[name], func(other *entry) bool { return other == e })
}

// current is the name that a reference to name should now have.
func (l *list) current(name string) string {
	if e := l.renamed[name]; e != nil && len(l.named[name]) == 0 {
		return nameOf(e.table)
	}
	return name
}

// gone reports whether a table of that name was deleted and none took its place, and whether with cascade.
func (l *list) gone(name string) (gone, cascade bool) {
	cascade, gone = l.deleted[name]
	gone = gone && len(l.named[name]) == 0
	return gone, gone && cascade
}

// find returns the table that a step picks.
func (l *list) find(r *request) (*entry, error) {
	if r.Name == nil {
		if i := *r.Index; i >= 0 && i < len(l.entries) && !l.entries[i].deleted && schema.OriginOf(l.entries[i].table) > 0 {
			return l.entries[i], nil
		}
		return nil, noIndex(r)
	}
	name := l.current(*r.Name)
	if gone, _ := l.gone(name); gone {
		return nil, r.invalid("another step removes it").WithHint("leave out one of the two steps")
	}
	switch found := l.named[name]; len(found) {
	case 1:
		return found[0], nil
	case 0:
		var names []string
		for _, e := range l.entries {
			if !e.deleted {
				names = append(names, nameOf(e.table))
			}
		}
		return nil, fault.New(fault.CodeNotFound, "no %s %s", noun(l.key), fault.Quote(name)).WithHint("%s", fault.Suggest(name, names, l.key.Name))
	default:
		return nil, ambiguous(l.key, name, found[0].table, found[1].table)
	}
}

func noIndex(r *request) error {
	return fault.New(fault.CodeNotFound, "%s: nothing at index %d", r.subject(), *r.Index).
		WithHint("an index counts from 0 in the file as it is, as in the location of a finding")
}

func ambiguous(key *schema.Field, name string, first, second reflect.Value) error {
	return fault.Invalid("more than one %s is called %s", noun(key), fault.Quote(name)).
		WithHint("pick one by its index, such as %d or %d, in propose_edit", schema.OriginOf(first)-1, schema.OriginOf(second)-1)
}

// store writes the tables that are left back to the design.
func (l *list) store(tables reflect.Value) {
	left := reflect.MakeSlice(l.key.Type, 0, len(l.entries))
	for _, e := range l.entries {
		if !e.deleted {
			left = reflect.Append(left, e.table)
		}
	}
	tables.Set(left)
}

// findItem returns the position of the table that a step picks within its owner.
func findItem(r *request) (int, error) {
	items := r.inner.In(r.owner.table)
	var names []string
	var found []int
	for i := range items.Len() {
		names = append(names, nameOf(items.Index(i)))
		if r.Item != nil && names[i] == *r.Item || r.Index != nil && *r.Index >= 0 && schema.OriginOf(items.Index(i)) == *r.Index+1 {
			found = append(found, i)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case r.Index != nil:
		return 0, noIndex(r)
	case len(found) > 1:
		return 0, ambiguous(r.inner, *r.Item, items.Index(found[0]), items.Index(found[1]))
	}
	return 0, fault.New(fault.CodeNotFound, "%s %s has no %s %s", noun(r.outer), fault.Quote(*r.Name), noun(r.inner), fault.Quote(*r.Item)).
		WithHint("%s", fault.Suggest(*r.Item, names, r.inner.Name))
}
