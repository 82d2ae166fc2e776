package budget

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/memory"
)

const (
	// MaxCharacters is the size of the largest answer, whatever its budget. Hosts cut at 50,000.
	MaxCharacters = 48_000
	// tooLargeToMeasure is the size past which a result cannot fit even as a table, so it is not measured.
	tooLargeToMeasure = 16 * MaxCharacters
	// markTokens is about what the mark of a cut costs; a smaller result is not worth cutting.
	markTokens = 40
)

// meter measures text in tokens, or in its share of the character limit if that is more.
type meter int

func (budget meter) cost(text string) int {
	return max(Estimate(text), (len(text)*int(budget)+MaxCharacters-1)/MaxCharacters)
}

// Fit shortens slots until what render makes of them fits the budget, and stores what it cut.
func Fit(store *Store, tokens int, slots []*Slot, render func() string) string {
	m, size := meter(tokens), 0
	for _, s := range slots {
		size += len(s.Value)
	}
	mayBeOverItsOwn := func(s *Slot) bool { return s.MostTokens > 0 && len(s.Value) > s.MostTokens }
	if size < tooLargeToMeasure && !slices.ContainsFunc(slots, mayBeOverItsOwn) {
		// No token is shorter than a byte, which spares most answers the count.
		if text := render(); len(text) <= tokens || m.cost(text) <= tokens {
			return text
		}
	}
	slots = worthCutting(m, slots)
	floors := make([]int, len(slots))
	for i, s := range slots {
		s.shorten(m, 0)
		floors[i] = m.cost(s.Text())
	}
	// With every slot cut to its floor, what is left of the budget is shared out. The cost of a cut's
	// mark is only estimated, so the answer is measured again, and shared anew with less if it is over.
	spare := tokens - m.cost(render())
	for tries := range 4 {
		share(m, slots, floors, spare)
		excess := m.cost(render()) - tokens
		if excess <= 0 || spare <= 0 {
			break
		}
		spare -= excess + 4<<tries
		if tries == 2 {
			spare = 0
		}
	}
	for _, s := range slots {
		s.keep(store)
	}
	return render()
}

// worthCutting measures the slots, and returns those that a cut would shorten, in the order in which they get their share.
func worthCutting(m meter, all []*Slot) (slots []*Slot) {
	for _, s := range all {
		s.cost = tooLargeToMeasure
		if len(s.Value) < tooLargeToMeasure {
			s.cost = m.cost(s.Text())
		}
		if s.cost > markTokens && (s.Least == 0 || int(gjson.Get(s.Value, "#").Int()) > s.Least) {
			slots = append(slots, s)
		}
	}
	slices.SortStableFunc(slots, func(a, b *Slot) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.cost, b.cost)) })
	// A handle is promised only for what will not push this answer's other results out of the store.
	room := memory.CacheSize()
	for _, s := range slots {
		size := len(s.Value) + memory.EntryCost
		s.unstorable = size > room
		if !s.unstorable && !s.isStored() {
			room -= size
		}
	}
	return slots
}

// share gives the spare tokens to the highest priority first. Within one, the small results are
// shown whole and the large ones get equal parts.
func share(m meter, slots []*Slot, floors []int, spare int) {
	for i, s := range slots {
		peers := 1
		for i+peers < len(slots) && slots[i+peers].Priority == s.Priority {
			peers++
		}
		tokens := floors[i] + max(spare, 0)/peers
		if s.MostTokens > 0 {
			tokens = min(tokens, s.MostTokens)
		}
		if s.cost <= tokens+markTokens/2 {
			s.Cut, s.shortened = nil, ""
			spare -= s.cost - floors[i] - markTokens/2
			continue
		}
		s.shorten(m, tokens)
		spare -= m.cost(s.Text()) - floors[i]
	}
}

// keep stores what the slot's handles name, and withdraws them if there is no room.
func (s *Slot) keep(store *Store) {
	c := s.Cut
	if c == nil || c.Handle == "" {
		return
	}
	// The row goes first, so that it is the one to give way if there is no room for both.
	if c.row != "" && !store.put(c.rowHandle, Stored{Value: strings.Clone(c.row), Partial: s.Partial}) {
		c.Handle = ""
	} else if !s.isStored() && !store.put(c.Handle, Stored{Value: s.Value, Rows: s.Rows, Partial: s.Partial, path: c.path}) {
		c.Handle = ""
	}
}
