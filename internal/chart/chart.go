// Package chart draws series over time: as a PNG, as an SVG, or as text for a terminal.
package chart

import (
	"cmp"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// Line is one series.
type Line struct {
	Name string
	// Cells must not be empty.
	Cells []series.Cell
	// Breaks are the times, in order, after which the line does not go on to its next value.
	Breaks []series.Time
}

// Chart is some panels over one axis of time, or of positions.
type Chart struct {
	Span   series.Span
	Timed  bool
	panels []*panel
}

// panel holds the lines that share a scale.
type panel struct {
	lines     []Line
	low, high float64
	narrowest float64 // the least range of a line
}

// What a picture of this size can show.
const mostPanels, linesPerPanel = 6, 3

// Add puts a line into a panel in which no line would look flat, or else into a new one. It fails if there is no room.
func (c *Chart) Add(line Line) bool {
	const leastShare = 1.0 / 3
	low, high := math.Inf(1), math.Inf(-1)
	for _, cell := range line.Cells {
		low, high = min(low, cell.Low), max(high, cell.High)
	}
	i := slices.IndexFunc(c.panels, func(p *panel) bool {
		overlaps := low <= p.high && p.low <= high
		return len(p.lines) < linesPerPanel && overlaps && min(p.narrowest, high-low) >= leastShare*(max(p.high, high)-min(p.low, low))
	})
	if i < 0 && len(c.panels) == mostPanels {
		return false
	}
	if i < 0 {
		i = len(c.panels)
		c.panels = append(c.panels, &panel{low: low, high: high, narrowest: high - low})
	}
	p := c.panels[i]
	p.lines = append(p.lines, line)
	p.low, p.high, p.narrowest = min(p.low, low), max(p.high, high), min(p.narrowest, high-low)
	return true
}

// point is a value, and its place along the axis from 0 to 1.
type point struct{ x, y float64 }

func (c *Chart) share(t series.Time) float64 {
	if c.Span.Length() == 0 {
		return 0.5
	}
	return max(0, min(1, float64(t-c.Span.Start)/float64(c.Span.Length())))
}

// strokes returns the unbroken pieces of a line. Of each column they keep the first, lowest, highest and last value, so no peak is lost.
func (c *Chart) strokes(line Line, columns int) (strokes [][]point) {
	var stroke, column []point
	endColumn := func() {
		byValue := func(a, b point) int { return cmp.Compare(a.y, b.y) }
		if len(column) > 4 {
			low, high := slices.MinFunc(column, byValue), slices.MaxFunc(column, byValue)
			if high.x < low.x {
				low, high = high, low
			}
			column = append(column[:1], low, high, column[len(column)-1])
		}
		stroke, column = append(stroke, column...), column[:0]
	}
	breaks := line.Breaks
	add := func(at series.Time, y float64) {
		p := point{c.share(at), y}
		broken := len(breaks) > 0 && breaks[0] < at
		for len(breaks) > 0 && breaks[0] < at {
			breaks = breaks[1:]
		}
		if broken || len(column) > 0 && int(p.x*float64(columns)) != int(column[0].x*float64(columns)) {
			endColumn()
		}
		if broken && stroke != nil {
			strokes, stroke = append(strokes, stroke), nil
		}
		column = append(column, p)
	}
	for _, cell := range line.Cells {
		if cell.Count > 1 && cell.LowAt <= cell.HighAt {
			add(cell.LowAt, cell.Low)
			add(cell.HighAt, cell.High)
		} else if cell.Count > 1 {
			add(cell.HighAt, cell.High)
			add(cell.LowAt, cell.Low)
		}
		add(cell.End, cell.Last)
	}
	endColumn()
	return append(strokes, stroke)
}
