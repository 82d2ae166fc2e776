package budget

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/rawjson"
)

const (
	// MaxCharacters is the size of the largest answer, whatever its budget. Hosts cut at 50,000.
	MaxCharacters = 48_000
	// hopeless is the size past which a result cannot fit even as a table, so it is not measured.
	hopeless = 16 * MaxCharacters
	// maxDescent bounds the search for the part to page, each level of which reads the value again.
	maxDescent = 16
	// markTokens is about what the mark of a cut costs; a smaller result is not worth cutting.
	markTokens = 40
)

// Slot is a result in an answer.
type Slot struct {
	Value string
	// Rows names the list in Value that its op declares.
	Rows string
	// A higher Priority is cut last.
	Priority int
	// Table shows lists of objects as columns and rows.
	Table bool
	// Least is how many elements of a list stay, whatever the budget.
	Least int
	// From is set if Value is a page of a stored result, which then need not be stored again.
	From *Page
	// Cut is set by Fit if the result was shortened.
	Cut *Cut

	shortened string
	cost      int
}

// Cut tells how to get the rest of a result.
type Cut struct {
	Handle string `json:"handle,omitempty"`
	Shown  int    `json:"shown"`
	Total  int    `json:"total"`
	// Path names the part that was cut, if that is not the result or its rows.
	Path string `json:"path,omitempty"`

	path []int
	// The last row shown, if it was too large to show whole.
	row, rowHandle string
}

// JSON returns the mark that goes beside the result.
func (c *Cut) JSON() string {
	text, _ := rawjson.Marshal(c) // text and numbers
	return text
}

// Note says what the mark cannot, or is empty.
func (c *Cut) Note() string {
	switch {
	case c.Handle == "":
		return fmt.Sprintf("the rest is over the limit of %d MiB for stored results; narrow it with where, top or select", MaxStored>>20)
	case c.row != "":
		return fmt.Sprintf("the last row shown is shortened: recall handle %q gives it whole", c.rowHandle)
	}
	return ""
}

// Text returns what the answer shows.
func (s *Slot) Text() string {
	if s.Cut != nil {
		return s.format(s.shortened)
	}
	return s.format(s.Value)
}

func (s *Slot) format(value string) string {
	if s.Table {
		return tabulate(gjson.Parse(value), tableDepth)
	}
	return value
}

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
	if size < hopeless {
		// No token is shorter than a byte, which spares most answers the count.
		if text := render(); len(text) <= tokens || m.cost(text) <= tokens {
			return text
		}
	}
	slots = slices.DeleteFunc(slices.Clone(slots), func(s *Slot) bool {
		if s.cost = tokens + 1; len(s.Value) < hopeless {
			s.cost = m.cost(s.Text())
		}
		return s.cost <= markTokens && len(s.Value) < hopeless || s.Least > 0 && int(gjson.Get(s.Value, "#").Int()) <= s.Least
	})
	slices.SortStableFunc(slots, func(a, b *Slot) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.cost, b.cost)) })
	floors := make([]int, len(slots))
	for i, s := range slots {
		s.shorten(m, 0)
		floors[i] = m.cost(s.Text())
	}
	// The marks' cost is only estimated, so measure the whole and give back any excess.
	text := render()
	for spare, tries := tokens-m.cost(text), 0; tries < 4; tries++ {
		share(m, slots, floors, spare)
		text = render()
		excess := m.cost(text) - tokens
		if excess <= 0 || spare <= 0 {
			break
		}
		if spare -= excess + 4<<tries; tries == 2 {
			spare = 0
		}
	}
	for _, s := range slots {
		s.keep(store)
	}
	return text
}

// share gives the spare tokens to the highest priority first. Within one, the small results are
// shown whole and the large ones get equal parts.
func share(m meter, slots []*Slot, floors []int, spare int) {
	for i, s := range slots {
		peers := 1
		for i+peers < len(slots) && slots[i+peers].Priority == s.Priority {
			peers++
		}
		allowance := floors[i] + max(spare, 0)/peers
		if s.cost <= allowance+markTokens/2 && len(s.Value) < hopeless {
			s.Cut, spare = nil, spare-(s.cost-floors[i])+markTokens/2
			continue
		}
		s.shorten(m, allowance)
		spare -= m.cost(s.Text()) - floors[i]
	}
}

func (s *Slot) shorten(m meter, allowance int) {
	value := gjson.Parse(s.Value)
	fits := func(text string) bool { return len(text) < hopeless && m.cost(s.format(text)) <= allowance }
	halfFits := func(text string) bool { return len(text) < hopeless && 2*m.cost(text) <= max(allowance, 2*markTokens) }
	var part *spine
	switch {
	case s.From != nil && s.From.path != nil:
		part = spineAt(value, s.From.path)
	case s.Least > 0:
		part = newSpine(value)
	default:
		part = findSpine(value, s.Rows, halfFits)
	}
	c := &Cut{Total: part.len(), path: part.path}
	if path := strings.Join(part.names, "."); path != s.Rows {
		c.Path = rawjson.Preview(path)
	}
	if s.From != nil && s.From.path != nil {
		c.Handle = s.From.handle()
	} else if storable(s.Value) {
		c.Handle = newID()
	}
	c.Shown = max(part.mostThatFit(fits), min(s.Least, c.Total))
	s.Cut, s.shortened = c, part.slice(0, c.Shown)
	if c.Shown == len(part.units) || len(part.units) == 0 || c.Handle == "" || s.Least > 0 || fits(part.slice(c.Shown, c.Shown+1)) {
		return
	}
	// The next row would not fit any page, and paging must move on past it.
	allowance -= markTokens
	shown, next := part.units[:c.Shown:c.Shown], part.units[c.Shown]
	wrap := func(row string) string { return part.with(append(shown, unit{key: next.key, value: row})) }
	row := abbreviate(gjson.Parse(next.value), func(row string) bool { return fits(wrap(row)) }, halfFits)
	if allowance > markTokens && fits(wrap(row)) {
		c.Shown, c.row, c.rowHandle, s.shortened = c.Shown+1, next.value, newID(), wrap(row)
	}
}

// findSpine descends to the part that makes the value large, while what surrounds it stays small.
func findSpine(value gjson.Result, rows string, small func(string) bool) *spine {
	s := newSpine(value)
	for depth := range maxDescent {
		i, ok := s.bulk()
		if j := slices.IndexFunc(s.units, func(u unit) bool { return u.name == rows }); depth == 0 && rows != "" && j >= 0 {
			if before, after := s.around(j); small(before + after) {
				i, ok = j, true
			}
		}
		if !ok {
			break
		}
		if before, after := s.around(i); !small(before + after) {
			break
		}
		s.descend(i)
	}
	return s
}

func (s *spine) mostThatFit(fits func(string) bool) int {
	return sort.Search(s.mostWithin(hopeless), func(n int) bool { return !fits(s.slice(0, n+1)) })
}

// abbreviate keeps the start of a value.
func abbreviate(value gjson.Result, fits, small func(string) bool) string {
	part := findSpine(value, "", small)
	if text := part.slice(0, part.mostThatFit(fits)); fits(text) {
		return text
	}
	return `"…"`
}

func (s *Slot) keep(store *Store) {
	c := s.Cut
	if c == nil || c.Handle == "" {
		return
	}
	if s.From == nil || s.From.path == nil {
		store.put(c.Handle, Stored{Value: s.Value, Rows: s.Rows, path: c.path})
	}
	if c.row != "" {
		store.put(c.rowHandle, Stored{Value: c.row})
	}
}
