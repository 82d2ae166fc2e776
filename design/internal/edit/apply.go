package edit

import (
	"reflect"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/schema"
	"aimpipe/internal/fault"
)

type editor struct {
	schema.Decoder
	state *model.State
	root  reflect.Value
	paths map[string][2]schema.Key
	lists map[string]*list
	steps []*step
	taken map[slot]any // the value that some step gives to a key
	wired wiring       // how tasks and records were joined
}

func newEditor(before *model.State, suggest fault.Suggester) *editor {
	e := &editor{Decoder: schema.Decoder{Suggest: suggest}, state: schema.Clone(before), paths: paths(), lists: map[string]*list{}, taken: map[slot]any{}}
	e.root = reflect.ValueOf(e.state).Elem()
	for _, key := range schema.Of(e.root.Type()) {
		if isList(key) {
			e.lists[key.Name] = newList(key, key.In(e.root))
		}
	}
	return e
}

// Check refuses a change that no design could take.
func Check(change Change, suggest fault.Suggester) error {
	e := &editor{Decoder: schema.Decoder{Suggest: suggest}, paths: paths()}
	s, err := e.read(change)
	if err != nil {
		return err
	}
	scratch := s.blank()
	if s.adds {
		return s.unfit(e.Table(scratch, s.set))
	}
	return e.setKeys(s, scratch)
}

// Apply returns the design with the changes made and its references in step, and the decisions
// to log for them. It runs in phases, each of which sees the names that the earlier ones leave.
func Apply(before *model.State, changes []Change, suggest fault.Suggester) (*model.State, []model.Decision, error) {
	e := newEditor(before, suggest)
	for _, change := range changes {
		s, err := e.read(change)
		if err != nil {
			return nil, nil, err
		}
		e.steps = append(e.steps, s)
	}
	for _, phase := range []func() error{e.deleteOuter, e.renameOld, e.addOuter, e.renameNew, e.editOuter, e.deleteInner, e.addInner, e.editInner, e.cascadeFields} {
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

// each runs do on the steps that match, until one fails.
func (e *editor) each(match func(*step) bool, do func(*step) error) error {
	for _, s := range e.steps {
		if match(s) {
			if err := do(s); err != nil {
				return s.blame(err)
			}
		}
	}
	return nil
}

func (s *step) blank() reflect.Value {
	t := s.own().Type
	if t.Kind() != reflect.Struct {
		t = t.Elem()
	}
	return reflect.New(t).Elem()
}

func (e *editor) findOwner(s *step) (err error) {
	if l := e.lists[s.outer.Name]; s.owner == nil && l != nil {
		s.owner, err = l.find(s, e.Suggest)
	}
	return err
}

func (e *editor) deleteOuter() error {
	deletes := func(s *step) bool { return s.Delete && !s.nested() }
	if err := e.each(deletes, e.findOwner); err != nil {
		return err
	}
	return e.each(deletes, func(s *step) error {
		l := e.lists[s.outer.Name]
		if l == nil {
			return deleteSingle(s, s.outer.In(e.root))
		}
		name := nameOf(s.owner.table)
		l.unindex(s.owner)
		s.owner.deleted, l.deleted[name] = true, l.deleted[name] || s.Cascade
		return nil
	})
}

func deleteSingle(s *step, table reflect.Value) error {
	if table.IsNil() {
		return fault.New(fault.CodeNotFound, "%s: there is none to delete", s.subject()).WithHint("leave out this step")
	}
	table.SetZero()
	return nil
}

// newName is the name that a step gives to a record, task or binary that is there.
func (s *step) newName() (string, bool) {
	name, given := s.set["name"].(string)
	return name, given && !s.adds && !s.nested() && isList(s.outer)
}

// rename renames at once all the tables that can be found, so that two can swap names.
func (e *editor) rename() (done []*step, err error) {
	for _, s := range e.steps {
		if _, renames := s.newName(); !renames || s.owner != nil || s.Name != nil && len(e.lists[s.outer.Name].named[*s.Name]) == 0 {
			continue
		}
		if err := e.findOwner(s); err != nil {
			return nil, s.blame(err)
		}
		s.former = nameOf(s.owner.table)
		done = append(done, s)
	}
	for _, s := range done {
		l := e.lists[s.outer.Name]
		name, _ := s.newName()
		// With two of a name, references stay with the one that keeps it.
		if l.unindex(s.owner); len(l.named[s.former]) == 0 && name != s.former {
			l.renamed[s.former] = s.owner
		}
	}
	for _, s := range done {
		l := e.lists[s.outer.Name]
		name, _ := s.newName()
		if err := e.claim(s, s.owner.table, "name"); err != nil {
			return nil, s.blame(err)
		}
		if others := l.named[name]; name != s.former && len(others) > 0 && others[0] != s.owner {
			return nil, s.blame(fault.New(fault.CodeConflict, "%s %s is already there", noun(s.outer), fault.Quote(name)).
				WithHint("choose another name, or remove that one in the same call"))
		}
		key, _ := s.keys.NameKey()
		key.In(s.owner.table).SetString(name)
		l.unindex(s.owner)
		l.index(s.owner)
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
	e.wired = wiringOf(e.state)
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
	return e.each(func(s *step) bool { return s.adds && !s.nested() }, func(s *step) error {
		l := e.lists[s.outer.Name]
		name, named := s.set["name"].(string)
		switch same := l.named[name]; {
		case !named || len(same) == 0:
			s.owner = &entry{table: s.blank()}
			defer l.add(s.owner) // once it has its name
		case added[same[0]]:
			return fault.New(fault.CodeConflict, "two steps add %s", s.subject()).WithHint("keep one of them")
		case !s.Replace:
			return fault.New(fault.CodeConflict, "%s is already there", s.subject()).WithHint("give replace:true to replace it, or change single keys with propose_edit")
		case len(same) > 1:
			return ambiguous(s.outer, name, same[0].table, same[1].table)
		default:
			s.owner = same[0]
		}
		added[s.owner] = true
		return s.unfit(e.Table(s.owner.table, s.set))
	})
}

func (e *editor) editOuter() error {
	return e.editAll(func(s *step) bool { return !s.nested() }, func(s *step) (reflect.Value, error) {
		if !isList(s.outer) {
			return s.outer.In(e.root), nil
		}
		if err := e.findOwner(s); err != nil {
			return reflect.Value{}, err
		}
		return s.owner.table, nil
	})
}

func (e *editor) deleteInner() error {
	if err := e.each((*step).nested, e.findOwner); err != nil {
		return err
	}
	return e.each(func(s *step) bool { return s.nested() && s.Delete }, func(s *step) error {
		items := s.inner.In(s.owner.table)
		if !isList(s.inner) {
			return deleteSingle(s, items)
		}
		i, err := findItem(s, e.Suggest)
		if err == nil {
			s.former = nameOf(items.Index(i))
			items.Set(reflect.AppendSlice(items.Slice(0, i), items.Slice(i+1, items.Len())))
		}
		return err
	})
}

func (e *editor) addInner() error {
	return e.each(func(s *step) bool { return s.nested() && s.adds }, func(s *step) error {
		item, items := s.blank(), s.inner.In(s.owner.table)
		if err := e.Table(item, s.set); err != nil {
			return s.unfit(err)
		}
		for i := range items.Len() {
			// Fields differ by name; links and ports may share theirs.
			if other := items.Index(i); nameOf(other) == nameOf(item) && (s.inner.Name == "fields" || sameKeys(s.keys, other, item)) {
				return fault.New(fault.CodeConflict, "%s: %s is already there", s.subject(), fault.Quote(nameOf(item))).WithHint("to change it, pick it with item in propose_edit")
			}
		}
		items.Set(reflect.Append(items, item))
		return nil
	})
}

func sameKeys(keys schema.Table, a, b reflect.Value) bool {
	return !slices.ContainsFunc(keys, func(key schema.Key) bool { return !reflect.DeepEqual(key.In(a).Interface(), key.In(b).Interface()) })
}

func (e *editor) editInner() error {
	var signals []func()
	err := e.editAll((*step).nested, func(s *step) (reflect.Value, error) {
		if !isList(s.inner) {
			return s.inner.In(s.owner.table), nil
		}
		i, err := findItem(s, e.Suggest)
		if err != nil {
			return reflect.Value{}, err
		}
		if r, ok := s.owner.table.Addr().Interface().(*model.Record); ok && s.inner.Name == "fields" && r.Observable != nil && r.Observable.SignalField == r.Fields[i].Name {
			signals = append(signals, followField(r.Observable, &r.Fields[i]))
		}
		return s.inner.In(s.owner.table).Index(i), nil
	})
	for _, follow := range signals {
		follow()
	}
	return err
}

// followField returns a function that gives the signal the name that its field has by then.
func followField(observable *model.Observable, field *model.Field) func() {
	former := field.Name
	return func() {
		if observable.SignalField == former {
			observable.SignalField = field.Name
		}
	}
}
