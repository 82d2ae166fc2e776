package expect

import (
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rows"
)

const (
	// deepest is how far into a value fields are looked for, and mostFields how many are kept.
	deepest    = 3
	mostFields = 12
)

// Summary is what one record of one instance did in a healthy run.
type Summary struct {
	Key string
	// Origin is the kind of its producer in the graph, or "" if that is unknown.
	Origin string
	// Unseen is set if nothing could tell whether it gave values.
	Unseen bool
	// Values is how many it gave, and Gap the longest that it may have gone without one.
	Values uint64
	Gap    time.Duration
	// Idle is set if it is known to give nothing while all is well: it has never had a value, or is a filter that passed none.
	Idle bool

	read   int
	fields []*numbers
}

// numbers sums up one numeric field.
type numbers struct {
	path            string
	count           int
	min, max, last  float64
	rises, falls    int
	changed         time.Time
	longestSame     time.Duration
	late, lateHighs int // values in the second half of the run, and those that passed all before them
}

// Add takes a value. late says whether it came in the second half of the run.
func (s *Summary) Add(value gjson.Result, at time.Time, late bool) {
	s.read++
	s.walk(value, "", deepest, func(n *numbers, x float64) { n.add(x, at, late) })
}

func (s *Summary) walk(value gjson.Result, path string, depth int, add func(*numbers, float64)) {
	if value.IsObject() && depth > 0 {
		if path != "" {
			path += "."
		}
		for name, member := range value.All() {
			s.walk(member, path+rows.Spell(name.Str), depth-1, add)
		}
	}
	if value.Type != gjson.Number {
		return
	}
	if path == "" {
		path = rows.Scalar
	}
	n := s.field(path)
	if n == nil && s.read == 1 && len(s.fields) < mostFields {
		n = &numbers{path: path}
		s.fields = append(s.fields, n)
	}
	if n != nil {
		add(n, value.Num)
	}
}

func (s *Summary) field(path string) *numbers {
	for _, n := range s.fields {
		if n.path == path {
			return n
		}
	}
	return nil
}

func (n *numbers) add(x float64, at time.Time, late bool) {
	if n.count == 0 {
		n.min = x
		n.max = x
		n.last = x
		n.changed = at
	}
	n.count++
	n.longestSame = max(n.longestSame, at.Sub(n.changed))
	if late {
		n.late++
	}
	if late && (x > n.max || x < n.min) {
		n.lateHighs++
	}
	switch {
	case x > n.last:
		n.rises++
		n.changed = at
	case x < n.last:
		n.falls++
		n.changed = at
	}
	n.min = min(n.min, x)
	n.max = max(n.max, x)
	n.last = x
}

// measures reports whether the field is a reading. A constant shows no range, and a counter or a clock will leave its own.
func (n *numbers) measures() bool { return n.rises > 0 && n.falls > 0 && 3*n.lateHighs <= n.late }

// restless reports whether the field changes with most values.
func (n *numbers) restless() bool { return n.count >= FrozenValues && 2*(n.rises+n.falls) >= n.count }
