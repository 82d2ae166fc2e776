package budget

import (
	"fmt"
	"sort"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
)

// maxDescent bounds the search for the part to page, each level of which reads the value again.
const maxDescent = 16

// Slot is a result in an answer.
type Slot struct {
	Value string
	// Rows names the list in Value that its op declares.
	Rows string
	// Partial is stored with what is cut, so that recall can say so.
	Partial bool
	// A higher Priority is cut last.
	Priority int
	// Table shows lists of objects as columns and rows.
	Table bool
	// Least is how many elements of a list stay, whatever the budget.
	Least int
	// MostTokens, if set, is all that the result gets, whatever the budget has to spare.
	MostTokens int
	// From is set if Value is a page of a stored result, which then need not be stored again.
	From *Page
	// Cut is set by Fit if the result was cut.
	Cut *Cut

	shortened  string // empty if the result is whole
	cost       int
	unstorable bool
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

// Note says what the mark of a cut cannot, or is empty.
func (s *Slot) Note() string {
	switch {
	case s.Cut == nil:
		return ""
	case s.Cut.Handle == "":
		return fmt.Sprintf("the rest is over the limit of %d MiB for stored results; narrow it with where, top or select", memory.CacheSize()>>20)
	case s.Cut.row != "":
		return fmt.Sprintf("the last row shown is shortened: recall handle %q gives it whole", s.Cut.rowHandle)
	}
	return ""
}

// Text returns what the answer shows.
func (s *Slot) Text() string {
	if s.shortened != "" {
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

func (s *Slot) isStored() bool { return s.From != nil && s.From.path != nil }

// allowance is what one slot may take.
type allowance struct {
	meter  meter
	slot   *Slot
	tokens int
}

// maxBytes is the size past which text cannot fit, even as a table, and so need not be measured.
func (a allowance) maxBytes() int { return min(tooLargeToMeasure, 64*max(a.tokens, markTokens)) }

func (a allowance) fits(text string) bool {
	return len(text) < a.maxBytes() && a.meter.cost(a.slot.format(text)) <= a.tokens
}

// leavesRoom reports whether what surrounds a unit's value takes at most half of the allowance.
func (a allowance) leavesRoom(s *pagedPart, u unit) bool {
	before, after := s.whole[:u.value], s.whole[u.end:]
	return len(before)+len(after) < a.maxBytes() && 2*a.meter.cost(before+after) <= max(a.tokens, 2*markTokens)
}

func (s *Slot) shorten(m meter, tokens int) {
	a := allowance{m, s, tokens}
	var part *pagedPart
	switch {
	case s.isStored():
		part = partAt(s.Value, s.From.path)
	case s.Least > 0:
		part = wholeAsPart(s.Value)
	default:
		part = a.findPagedPart(s.Value, s.Rows)
	}
	s.Cut = &Cut{Total: part.len(), path: part.path}
	if path := strings.Join(part.names, "."); path != s.Rows {
		s.Cut.Path = fault.Preview(path)
	}
	if s.isStored() {
		s.Cut.Handle = s.From.handle()
	} else if !s.unstorable {
		s.Cut.Handle = newID()
	}
	s.shortened, s.Cut.Shown = a.firstUnits(part, s.Least)
	if s.Cut.Shown < s.Cut.Total && part.opening() != '"' && s.Cut.Handle != "" && s.Least == 0 {
		s.abbreviateNext(a, part)
	}
}

// abbreviateNext handles a row that is too large for any page. Paging would be stuck before it for
// ever, so its start is shown, it counts as shown, and it gets a handle of its own.
func (s *Slot) abbreviateNext(a allowance, part *pagedPart) {
	next, _ := part.unit(s.Cut.Shown)
	if next.end-next.start < a.maxBytes() && a.fits(part.upTo(part.start+1, part.whole[next.start:next.end])) {
		return
	}
	a.tokens -= markTokens
	if a.tokens <= markTokens {
		return
	}
	row := part.whole[next.value:next.end]
	withRow := func(row string) string { return part.upTo(next.value, row) }
	forRow := a
	forRow.tokens -= a.meter.cost(s.format(withRow("0")))
	start, _ := forRow.firstUnits(a.findPagedPart(row, ""), 0)
	for _, text := range []string{start, `"…"`} {
		if a.fits(withRow(text)) {
			s.shortened = withRow(text)
			s.Cut.Shown++
			s.Cut.row, s.Cut.rowHandle = row, newID()
			return
		}
	}
}

// findPagedPart descends to the part that makes the value large, while what surrounds it stays small.
func (a allowance) findPagedPart(value, rows string) *pagedPart {
	s := wholeAsPart(value)
	if i, u, ok := s.member(rows); ok && a.leavesRoom(s, u) {
		s.descend(i, u)
	}
	for range maxDescent {
		i, u, ok := s.bulk()
		if !ok || !a.leavesRoom(s, u) {
			break
		}
		s.descend(i, u)
	}
	return s
}

// firstUnits returns the value with as many units of the part as fit, or else the least number, and that number.
func (a allowance) firstUnits(s *pagedPart, least int) (text string, shown int) {
	ends := []int{s.start + 1}
	for i, u := range s.units() {
		if u.end > a.maxBytes() && i >= least {
			break
		}
		ends = append(ends, u.end)
	}
	shown = sort.Search(len(ends)-1, func(n int) bool { return n >= least && !a.fits(s.upTo(ends[n+1], "")) })
	return s.upTo(ends[shown], ""), shown
}
