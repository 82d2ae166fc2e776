package joint

import (
	"slices"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// chooseSubjects works out, by the rules in the package's comment, for which records the condition
// is judged, and which of its names they read from other records.
func (c *Condition) chooseSubjects() error {
	// own holds the indexes of the names that a subject must have itself.
	own := c.namesWhere(func(n name) bool {
		namesOneRecord := n.hasKey && len(n.owners) == 1
		return n.owners != nil && !namesOneRecord
	})
	if c.ownersOfAll(own) == nil {
		own = c.namesWhere(func(n name) bool { return len(n.owners) > 1 })
	}
	chosen := c.ownersOfAll(own)
	if chosen == nil && own != nil {
		return c.errAmbiguous(c.names[own[0]], "and nothing says which of them goes with the other fields")
	}
	for i := range c.names {
		c.names[i].shared = c.names[i].owners != nil && !slices.Contains(own, i)
	}
	together := false
	if first := slices.IndexFunc(c.names, func(n name) bool { return n.shared }); own == nil && first >= 0 {
		chosen = c.names[first].owners
		together = slices.ContainsFunc(c.names, func(n name) bool { return n.shared && n.owners[0] != chosen[0] })
	}
	// A field that no record has shown yet may be misspelt, so nothing is a subject until the condition has held.
	incomplete := slices.ContainsFunc(c.names, func(n name) bool { return n.owners == nil && !n.path.Optional() })
	c.stale, c.subjects = false, nil
	for _, r := range c.records {
		isChosen := slices.Contains(chosen, r)
		r.Together = isChosen && together
		switch {
		case isChosen && !incomplete:
			r.role = subject
		case !isChosen && !slices.ContainsFunc(own, func(i int) bool { return r.fields[i].isOwned }):
			r.role = bystander
		case r.role != subject:
			r.role = candidate
		}
		if r.role == subject {
			c.subjects = append(c.subjects, r)
		}
	}
	return nil
}

func (c *Condition) namesWhere(test func(name) bool) (indexes []int) {
	for i, n := range c.names {
		if test(n) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// ownersOfAll returns the records that have each of the names with those indexes.
func (c *Condition) ownersOfAll(indexes []int) (owners []*Record) {
	for _, r := range c.records {
		if !slices.ContainsFunc(indexes, func(i int) bool { return !r.fields[i].isOwned }) {
			owners = append(owners, r)
		}
	}
	return owners
}

func (c *Condition) errAmbiguous(n name, consequence string) error {
	const shown = 4
	var keys []string
	for _, r := range n.owners {
		keys = append(keys, r.Key)
	}
	return fault.Invalid("in %s: %s fits several records (%s), %s", fault.Quote(c.condition.String()), n.path.Field(), fault.Join(keys, shown), consequence).
		WithHint("name one by its key, as in %s.%s, or give fewer records", rows.Spell(keys[0]), n.path.Field())
}
