// Package chart draws series over time: as a PNG, as an SVG, or as text for a terminal.
package chart

import (
	"math"
	"slices"
	"time"

	"aimpipe/internal/series"
)

// EnoughCells is how many cells a line needs at most. Half as many still give one to each column of pixels.
const EnoughCells = 2 * width

// Line is one series.
type Line struct {
	Name string
	// Cells must not be empty.
	Cells []series.Cell
	// Steps draws each value as holding until the next.
	Steps bool
	// Panel, if set, is the title of the panel that the line shares with all others of that title.
	Panel string
	// Shades are the times that are marked behind the line.
	Shades []series.Span
}

// Chart is some panels over one axis of time, or of positions.
type Chart struct {
	Span  series.Span
	Timed bool
	// Zone is that of the times on the axis.
	Zone   *time.Location
	panels []*panel
}

// panel holds the lines that share a scale.
type panel struct {
	title     string
	lines     []Line
	low, high float64
	narrowest float64 // the least range of a line
}

// What a picture of this size can show.
const mostPanels, linesPerPanel, linesPerTitle = 6, 3, 7

// Add puts a line into a panel in which no line would look flat, or else into a new one. It fails if there is no room.
func (c *Chart) Add(line Line) bool {
	const leastShare = 1.0 / 3
	low, high := math.Inf(1), math.Inf(-1)
	for _, cell := range line.Cells {
		low, high = min(low, cell.Low), max(high, cell.High)
	}
	i := slices.IndexFunc(c.panels, func(p *panel) bool {
		if line.Panel != "" || p.title != "" {
			return p.title == line.Panel && len(p.lines) < linesPerTitle
		}
		overlaps := low <= p.high && p.low <= high
		return len(p.lines) < linesPerPanel && overlaps && min(p.narrowest, high-low) >= leastShare*(max(p.high, high)-min(p.low, low))
	})
	if i < 0 && len(c.panels) == mostPanels {
		return false
	}
	if i < 0 {
		i = len(c.panels)
		c.panels = append(c.panels, &panel{title: line.Panel, low: low, high: high, narrowest: high - low})
	}
	p := c.panels[i]
	p.lines = append(p.lines, line)
	p.low = min(p.low, low)
	p.high = max(p.high, high)
	p.narrowest = min(p.narrowest, high-low)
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

// strokes returns the unbroken pieces of a line. They pass through the extremes of each cell, so that no peak is lost.
func (c *Chart) strokes(line Line) (strokes [][]point) {
	var stroke []point
	add := func(at series.Time, y float64) {
		x := c.share(at)
		if line.Steps && stroke != nil {
			stroke = append(stroke, point{x, stroke[len(stroke)-1].y})
		}
		stroke = append(stroke, point{x, y})
	}
	for i, cell := range line.Cells {
		if cell.Count > 1 && cell.LowAt <= cell.HighAt {
			add(cell.LowAt, cell.Low)
			add(cell.HighAt, cell.High)
		} else if cell.Count > 1 {
			add(cell.HighAt, cell.High)
			add(cell.LowAt, cell.Low)
		}
		add(cell.End, cell.Last)
		if cell.Broken || i == len(line.Cells)-1 {
			strokes, stroke = append(strokes, stroke), nil
		}
	}
	return strokes
}
