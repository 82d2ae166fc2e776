package data

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"

	"aimpipe/internal/rawjson"
)

type summary struct {
	Count    int         `json:"count"`
	Min      json.Number `json:"min"`
	Max      json.Number `json:"max"`
	Mean     json.Number `json:"mean"`
	Stddev   json.Number `json:"stddev" doc:"Of a sample; 0 for one value."`
	P50      json.Number `json:"p50"`
	P95      json.Number `json:"p95"`
	First    json.Number `json:"first"`
	Last     json.Number `json:"last"`
	Trend    json.Number `json:"trend" doc:"The change from first to last along a fitted line."`
	Outliers int         `json:"outliers" doc:"How many values lie over 1.5 interquartile ranges outside the quartiles."`

	overshoots bool // the trend is more than the range
}

// point is a number as it was written, as a float, and its place in the series.
type point struct {
	text       string
	y, seconds float64
	position   int
}

func (p point) compare(q point) int { return rawjson.CompareParsed(p.y, q.y, p.text, q.text) }

const (
	// digits is how many significant digits a derived number keeps; more only cost tokens.
	digits = 6
	// spreadDigits of the series' range are kept too, or timestamps would all round alike.
	spreadDigits = 4
	// noise is the share of the range below which a result is only rounding error.
	noise = 1e-12
	// overshoot is the share of the range by which a trend may pass it without a note.
	overshoot = 0.05
)

// wide has room for any 64-bit integer, and does not overflow.
func wide() *big.Float { return new(big.Float).SetPrec(128) }

func (p point) exact() *big.Float {
	if math.Abs(p.y) >= rawjson.WholeFloats && rawjson.IsInteger(p.text) {
		if f, ok := wide().SetString(p.text); ok {
			return f
		}
	}
	return wide().SetFloat64(p.y)
}

// scale maps a series onto 0 to 1, where floats neither overflow nor lose the small
// differences between large numbers.
type scale struct{ low, spread *big.Float }

func (s scale) share(p point) float64 {
	f := p.exact()
	share, _ := f.Quo(f.Sub(f, s.low), s.spread).Float64()
	return share
}

func (s scale) span(share float64) *big.Float {
	if math.Abs(share) < noise {
		share = 0
	}
	return wide().Mul(s.spread, big.NewFloat(share))
}

// summarize needs at least one point, and sorts them.
func summarize(series []point, timed bool) summary {
	x := func(p point) float64 {
		if timed {
			return p.seconds
		}
		return float64(p.position)
	}
	n := len(series)
	low, high := slices.MinFunc(series, point.compare), slices.MaxFunc(series, point.compare)
	result := summary{Count: n, Min: json.Number(low.text), Max: json.Number(high.text),
		First: json.Number(series[0].text), Last: json.Number(series[n-1].text)}
	s := scale{low.exact(), wide().Sub(high.exact(), low.exact())}
	if s.spread.Sign() == 0 {
		result.Mean, result.P50, result.P95, result.Stddev, result.Trend = result.Min, result.Min, result.Min, "0", "0"
		return result
	}
	var meanX, meanY, xx, xy, yy float64
	for i, p := range series { // Welford's method
		y := s.share(p)
		dx, dy := x(p)-meanX, y-meanY
		meanX, meanY = meanX+dx/float64(i+1), meanY+dy/float64(i+1)
		xx, xy, yy = xx+dx*(x(p)-meanX), xy+dx*(y-meanY), yy+dy*(y-meanY)
	}
	trend := 0.0
	if xx > 0 {
		trend = xy / xx * (x(series[n-1]) - x(series[0]))
	}
	result.Trend, result.overshoots = round(s.span(trend), digits), math.Abs(trend) > 1+overshoot
	slices.SortFunc(series, point.compare)
	mean := wide().Add(s.low, s.span(meanY))
	if wide().Abs(mean).Cmp(s.span(noise)) < 0 {
		mean = wide()
	}
	result.Mean = s.level(mean, low, high)
	result.P50, result.P95 = s.level(quantile(series, 0.5), low, high), s.level(quantile(series, 0.95), low, high)
	result.Stddev = round(s.span(math.Sqrt(yy/float64(n-1))), digits)
	result.Outliers = outliers(series)
	return result
}

// quantile interpolates between the two nearest ranks.
func quantile(sorted []point, q float64) *big.Float {
	rank, fraction := math.Modf(q * float64(len(sorted)-1))
	below, above := sorted[int(rank)].exact(), sorted[min(int(rank)+1, len(sorted)-1)].exact()
	step := wide().Sub(above, below)
	return step.Add(below, step.Mul(step, big.NewFloat(fraction)))
}

// outliers counts the points beyond Tukey's fences.
func outliers(sorted []point) (count int) {
	q1, q3 := quantile(sorted, 0.25), quantile(sorted, 0.75)
	reach := wide().Sub(q3, q1)
	reach.Mul(reach, big.NewFloat(1.5+noise))
	lower, upper := wide().Sub(q1, reach), wide().Add(q3, reach)
	for i := 0; sorted[i].exact().Cmp(lower) < 0; i++ {
		count++
	}
	for i := len(sorted) - 1; sorted[i].exact().Cmp(upper) > 0; i-- {
		count++
	}
	return count
}

// level rounds a number that lies within the series' range, and keeps it there.
func (s scale) level(f *big.Float, low, high point) json.Number {
	above := float64(f.MantExp(nil)-s.spread.MantExp(nil)) * math.Log10(2)
	rounded := round(f, max(digits, int(math.Ceil(above))+spreadDigits))
	switch {
	case rawjson.CompareNumbers(string(rounded), low.text) < 0:
		return json.Number(low.text)
	case rawjson.CompareNumbers(string(rounded), high.text) > 0:
		return json.Number(high.text)
	}
	return rounded
}

// round also keeps the digits before the point that a float can tell, or a count would end in false zeros.
func round(f *big.Float, significant int) json.Number {
	if size, _ := wide().Abs(f).Float64(); size >= 1 && size < 1e15 {
		significant = max(significant, int(math.Log10(size))+1)
	}
	text := f.Text('g', significant)
	if short, err := strconv.ParseFloat(text, 64); err == nil && significant <= 15 {
		plain, _ := json.Marshal(short) // it is finite
		return json.Number(plain)
	}
	return json.Number(text)
}
