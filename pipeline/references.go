package pipeline

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// name lets later steps refer to s: by its id if it has one, and as $prev.
func (c *checker) name(s *step, id string) *fault.Error {
	named := c.list.named
	if id == prevName || id == itemName || id == inputName || rows.NameLen(id) < len(id) {
		return fault.Invalid("the id cannot be %s", fault.Quote(id)).
			WithHint("use letters, digits and _, start with a letter, and avoid prev, item and input")
	}
	if named[id] != nil {
		return fault.Invalid("step %s has the id %s too", named[id].position(), fault.Quote(id)).WithHint("give each step its own")
	}
	if id != "" {
		named[id] = s
	}
	if !s.def.keepsPrev {
		named[prevName] = s
	}
	return nil
}

func (c *checker) isKnown(name string) bool {
	return name == prevName || name == itemName || name == inputName || c.list.named[name] != nil
}

// itemOwner returns the step whose each gives $item to s: itself, or a group around it.
func (s *step) itemOwner() *step {
	for s != nil && s.each == nil {
		s = s.parent
	}
	return s
}

// link records which earlier steps s needs, and refuses a reference to a name that is not in scope.
func (c *checker) link(s *step, references []ref.Ref) *fault.Error {
	for _, reference := range references {
		name := reference.Name
		earlier, owner := c.list.named[name], s.itemOwner()
		switch {
		case name == inputName:
			c.inputRefs = append(c.inputRefs, reference)
			if _, err := c.resolveInput(reference); err != nil && !s.isConditional() {
				return err
			}
		case name == itemName && owner == nil:
			return fault.Invalid("there is no $item here").WithHint(`it is an element of the step's "each", such as "each":"$prev"`)
		case name == itemName:
			owner.itemRefs = append(owner.itemRefs, reference)
		case name == prevName && earlier == nil:
			return fault.Invalid("there is no result before this step for $prev to name").WithHint("put the step that makes it first")
		case earlier == nil:
			return fault.Invalid("no earlier step has the id %s", fault.Quote(name)).
				WithHint("%s; write $$%s for text", fault.Suggest(name, slices.Sorted(maps.Keys(c.list.named)), "names"), fault.Preview(name))
		default:
			s.addNeed(need{name, earlier})
		}
	}
	return nil
}

func (s *step) isConditional() bool {
	return s != nil && (s.condition != nil || s.parent.isConditional())
}

// addNeed records that s refers to an earlier step. If that step is outside a group around s, the group
// needs it too, so that the whole group is skipped or refused along with it.
func (s *step) addNeed(n need) {
	if s.needed(n.name) != nil {
		return
	}
	s.needs = append(s.needs, n)
	if s.parent == n.step.parent {
		n.step.consumers = append(n.step.consumers, s)
	} else {
		s.parent.addNeed(n)
	}
}

// refersOnlyTo reports whether the template, which may be nil, has no reference to another name.
func refersOnlyTo(t *ref.Template, names ...string) bool {
	return t == nil || !slices.ContainsFunc(t.Refs, func(r ref.Ref) bool { return !slices.Contains(names, r.Name) })
}

// knownItems returns $item for each run of the step, or nil if that depends on an if or on a result.
func (c *checker) knownItems(s *step) ([]gjson.Result, *fault.Error) {
	switch {
	case s.condition != nil || c.list.items == nil || !refersOnlyTo(s.each, inputName):
		return nil, nil
	case s.each == nil:
		return c.list.items, nil
	}
	items, _, err := c.run.mainList.items(s)
	return items, err
}

// bindEarly decodes the params that depend on no step's result, so that a mistake in them refuses the
// whole list. For a write it does so for every element, which lets verifyWrites check them all before the first is made.
func (c *checker) bindEarly(s *step) *fault.Error {
	usesItem := !refersOnlyTo(s.params, inputName)
	if s.effect == Read && (s.each != nil || usesItem) {
		return nil
	}
	items, err := c.knownItems(s)
	if len(items) == 0 {
		return err
	}
	if s.params == nil || !refersOnlyTo(s.params, inputName, itemName) {
		if s.paramsAreKnown {
			s.knownRuns = []invocation{s.withKnownParams}
		}
		return nil
	}
	if !usesItem {
		items = items[:1]
	}
	for _, item := range items {
		call, _, err := s.bind(c.run.mainList.scope(s, &item), &c.run.mainList.account)
		if err != nil {
			return err
		}
		s.knownRuns = append(s.knownRuns, call)
	}
	if !usesItem {
		s.withKnownParams, s.params = s.knownRuns[0], nil
	}
	return nil
}
