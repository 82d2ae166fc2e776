package edit

import (
	"reflect"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
)

// editor makes changes to a copy of a design. It reaches the tables by reflection, so that every key
// that package model declares can be edited without code of its own.
//
// An outer table is one at the top of the file, such as a record. An inner one lies within it, such as a field.
type editor struct {
	state    *model.State
	root     reflect.Value
	lists    map[string]*list
	requests []*request
	// claimed holds the value that some request gives to a key.
	claimed map[slot]any
	// wiresBefore is how tasks and records were joined before the changes.
	wiresBefore wireSet
}

var decoder schema.TableDecoder

func newEditor(before *model.State) *editor {
	e := &editor{state: schema.Clone(before), lists: map[string]*list{}, claimed: map[slot]any{}}
	e.root = reflect.ValueOf(e.state).Elem()
	for _, key := range schema.FieldsOf(e.root.Type()) {
		if isList(key) {
			e.lists[key.Name] = newList(key, key.In(e.root))
		}
	}
	return e
}

// Check refuses a change that no design could take, by trying it on an empty table.
func Check(change Change) error {
	r, err := parse(change)
	if err != nil {
		return err
	}
	if r.adds {
		return r.misfit(decoder.Table(r.blank(), r.set))
	}
	r.edited = r.blank()
	return r.setKeys()
}

// Apply returns the design with the changes made and its references in step, and the decisions
// to log for them.
//
// The order of the changes must not matter, so they are made in phases: first all removals, then
// all renames, and so on. Each phase sees the names that the earlier ones leave.
func Apply(before *model.State, changes []Change) (*model.State, []model.Decision, error) {
	e := newEditor(before)
	for _, change := range changes {
		r, err := parse(change)
		if err != nil {
			return nil, nil, err
		}
		e.requests = append(e.requests, r)
	}
	phases := []func() error{
		e.deleteOuter, e.renameOld, e.addOuter, e.renameNew, e.editOuter,
		e.deleteInner, e.addInner, e.editInner, e.cascadeFields,
	}
	for _, phase := range phases {
		if err := phase(); err != nil {
			return nil, nil, err
		}
	}
	for _, l := range e.lists {
		l.store(l.key.In(e.root))
	}
	e.follow()
	return e.state, e.decisions(), nil
}

// each runs do on the requests that match, until one fails.
func (e *editor) each(match func(*request) bool, do func(*request) error) error {
	for _, r := range e.requests {
		if match(r) {
			if err := do(r); err != nil {
				return r.attribute(err)
			}
		}
	}
	return nil
}

func (r *request) blank() reflect.Value {
	t := r.own().Type
	if t.Kind() != reflect.Struct {
		t = t.Elem()
	}
	return reflect.New(t).Elem()
}

func (e *editor) findOwner(r *request) (err error) {
	if l := e.lists[r.outer.Name]; r.owner == nil && l != nil {
		r.owner, err = l.find(r)
	}
	return err
}

func (e *editor) deleteOuter() error {
	deletes := func(r *request) bool { return r.Delete && !r.nested() }
	if err := e.each(deletes, e.findOwner); err != nil {
		return err
	}
	return e.each(deletes, func(r *request) error {
		l := e.lists[r.outer.Name]
		if l == nil {
			return deleteSingle(r, r.outer.In(e.root))
		}
		name := nameOf(r.owner.table)
		l.unindex(r.owner)
		r.owner.deleted = true
		l.deleted[name] = l.deleted[name] || r.Cascade
		return nil
	})
}

func deleteSingle(r *request, table reflect.Value) error {
	if table.IsNil() {
		return fault.New(fault.CodeNotFound, "%s: there is none to delete", r.subject()).WithHint("leave out this step")
	}
	table.SetZero()
	return nil
}

// newName is the name that a step gives to a record, task or binary that is there.
func (r *request) newName() (string, bool) {
	name, given := r.set["name"].(string)
	return name, given && !r.adds && !r.nested() && isList(r.outer)
}

// rename renames at once all the tables that can be found, so that two can swap names.
func (e *editor) rename() (done []*request, err error) {
	for _, r := range e.requests {
		if _, renames := r.newName(); !renames || r.owner != nil {
			continue
		}
		if r.Name != nil && len(e.lists[r.outer.Name].named[*r.Name]) == 0 {
			continue // a later phase may add the table, or give it that name
		}
		if err := e.findOwner(r); err != nil {
			return nil, r.attribute(err)
		}
		r.previous = nameOf(r.owner.table)
		done = append(done, r)
	}
	for _, r := range done {
		l := e.lists[r.outer.Name]
		name, _ := r.newName()
		l.unindex(r.owner)
		// If two tables had the name, the references stay with the one that keeps it.
		if len(l.named[r.previous]) == 0 && name != r.previous {
			l.renamed[r.previous] = r.owner
		}
	}
	for _, r := range done {
		l := e.lists[r.outer.Name]
		name, _ := r.newName()
		if err := e.claim(r, r.owner.table, "name"); err != nil {
			return nil, r.attribute(err)
		}
		if others := l.named[name]; name != r.previous && len(others) > 0 && others[0] != r.owner {
			return nil, r.attribute(fault.New(fault.CodeConflict, "%s %s is already there", noun(r.outer), fault.Quote(name)).
				WithHint("choose another name, or remove that one in the same call"))
		}
		key := r.keys.NameField()
		key.In(r.owner.table).SetString(name)
		l.unindex(r.owner)
		l.index(r.owner)
	}
	return done, nil
}

func (e *editor) renameOld() error {
	_, err := e.rename()
	// The file's references follow at once, before a new table can take a name that is now free.
	e.renameReferences(func(l *list, name string) string {
		if renamed := l.renamed[name]; renamed != nil {
			return nameOf(renamed.table)
		}
		return name
	})
	e.wiresBefore = wireSetOf(e.state)
	return err
}

// renameNew renames the tables that the changes themselves add or rename.
func (e *editor) renameNew() error {
	for {
		if done, err := e.rename(); err != nil || len(done) == 0 {
			return err
		}
	}
}

func (e *editor) addOuter() error {
	added := map[*entry]bool{}
	return e.each(func(r *request) bool { return r.adds && !r.nested() }, func(r *request) error {
		l := e.lists[r.outer.Name]
		name, named := r.set["name"].(string)
		switch same := l.named[name]; {
		case !named || len(same) == 0:
			r.owner = &entry{table: r.blank()}
			defer l.add(r.owner) // once it has its name
		case added[same[0]]:
			return fault.New(fault.CodeConflict, "two steps add %s", r.subject()).WithHint("keep one of them")
		case !r.Replace:
			return fault.New(fault.CodeConflict, "%s is already there", r.subject()).WithHint("give replace:true to replace it, or change single keys with propose_edit")
		case len(same) > 1:
			return ambiguous(r.outer, name, same[0].table, same[1].table)
		default:
			r.owner = same[0]
		}
		added[r.owner] = true
		return r.misfit(decoder.Table(r.owner.table, r.set))
	})
}

func (e *editor) editOuter() error {
	return e.editAll(func(r *request) bool { return !r.nested() }, func(r *request) (reflect.Value, error) {
		if !isList(r.outer) {
			return r.outer.In(e.root), nil
		}
		if err := e.findOwner(r); err != nil {
			return reflect.Value{}, err
		}
		return r.owner.table, nil
	})
}

func (e *editor) deleteInner() error {
	if err := e.each((*request).nested, e.findOwner); err != nil {
		return err
	}
	return e.each(func(r *request) bool { return r.nested() && r.Delete }, func(r *request) error {
		items := r.inner.In(r.owner.table)
		if !isList(r.inner) {
			return deleteSingle(r, items)
		}
		i, err := findItem(r)
		if err == nil {
			r.previous = nameOf(items.Index(i))
			items.Set(reflect.AppendSlice(items.Slice(0, i), items.Slice(i+1, items.Len())))
		}
		return err
	})
}

func (e *editor) addInner() error {
	return e.each(func(r *request) bool { return r.nested() && r.adds }, func(r *request) error {
		item, items := r.blank(), r.inner.In(r.owner.table)
		if err := decoder.Table(item, r.set); err != nil {
			return r.misfit(err)
		}
		for i := range items.Len() {
			// Fields differ by name; links and ports may share theirs.
			if other := items.Index(i); nameOf(other) == nameOf(item) && (r.inner.Name == "fields" || sameKeys(r.keys, other, item)) {
				return fault.New(fault.CodeConflict, "%s: %s is already there", r.subject(), fault.Quote(nameOf(item))).WithHint("to change it, pick it with item in propose_edit")
			}
		}
		items.Set(reflect.Append(items, item))
		return nil
	})
}

func sameKeys(keys schema.Fields, a, b reflect.Value) bool {
	return !slices.ContainsFunc(keys, func(key *schema.Field) bool { return !reflect.DeepEqual(key.In(a).Interface(), key.In(b).Interface()) })
}

func (e *editor) editInner() error {
	// A record's signal and its initial value name its fields, and must follow those that a request renames.
	var edited []editedField
	err := e.editAll((*request).nested, func(r *request) (reflect.Value, error) {
		if !isList(r.inner) {
			return r.inner.In(r.owner.table), nil
		}
		i, err := findItem(r)
		if err != nil {
			return reflect.Value{}, err
		}
		if r.Table == "records.fields" {
			edited = append(edited, newEditedField(r.record(), i))
		}
		return r.inner.In(r.owner.table).Index(i), nil
	})
	followFields(edited)
	return err
}

// record is the outer table of a request about a record's inner table.
func (r *request) record() *model.Record { return r.owner.table.Addr().Interface().(*model.Record) }
