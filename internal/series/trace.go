package series

import (
	"math"

	"aimpipe/internal/rawjson"
)

// Cell stands for one value of a series, or for all those in a slot of time.
type Cell struct {
	Span
	Count int
	// Last is the latest value, which was at End.
	Last          float64
	Low, High     float64
	LowAt, HighAt Time
	// Broken is set if the value is unknown from End until the next cell.
	Broken bool
}

// CellBytes is what a cell takes.
const CellBytes = 72

// MaxValue is the largest size that a trace takes, so that squares stay finite.
const MaxValue = 1e100

// join adds a later cell.
func (c *Cell) join(later Cell) {
	c.Count += later.Count
	c.End, c.Last = later.End, later.Last
	c.Broken = later.Broken
	if later.Low < c.Low {
		c.Low, c.LowAt = later.Low, later.LowAt
	}
	if later.High > c.High {
		c.High, c.HighAt = later.High, later.HighAt
	}
}

// Trace keeps the shape of a series in a bounded number of cells: every value while they fit, and then ever longer slots.
type Trace struct {
	Level
	Course Course
	// Slot is the time that a cell stands for, or 0 while each is one value.
	Slot  Time
	Cells []Cell
}

// Add takes a point, and keeps at most that many cells.
func (t *Trace) Add(p Point, most int) {
	t.Level.Add(p, 1)
	cell := Cell{Span: Span{p.At, p.At}, Count: 1, Last: p.Value, Low: p.Value, High: p.Value, LowAt: p.At, HighAt: p.At}
	t.Course.Add(p)
	t.push(cell)
	for len(t.Cells) > most {
		// Slots are powers of two, so that those of all series share their edges.
		t.Slot = max(2*t.Slot, 1)
		finer := t.Cells
		t.Cells = t.Cells[:0]
		for _, cell := range finer {
			t.push(cell)
		}
	}
}

// Break says that the value is unknown from the latest point until the next.
func (t *Trace) Break() {
	if len(t.Cells) > 0 {
		t.Cells[len(t.Cells)-1].Broken = true
	}
}

func (t *Trace) push(cell Cell) {
	n := len(t.Cells)
	if t.Slot == 0 || n == 0 || t.Cells[n-1].Start.Slot(t.Slot) != cell.Start.Slot(t.Slot) {
		t.Cells = append(t.Cells, cell)
		return
	}
	t.Cells[n-1].join(cell)
}

// Blurred reports whether the values vary, but by too little for floats of their size to show it.
func (t *Trace) Blurred() bool {
	const finest = 1e-14
	spread := t.Max.minus(t.Min.exact, 1)
	return spread > 0 && spread < finest*math.Abs(t.Max.Value) && math.Abs(t.Max.Value) >= rawjson.WholeFloats
}
