package data

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"

	"aimpipe/pipeline/rawjson"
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
}

// point is a number as it was written, as a float, and its place in the series.
type point struct {
	text string
	y, x float64
}

const (
	// digits is how many significant digits a derived number keeps; more only cost tokens.
	digits = 6
	// spreadDigits of the series' range are kept too, or timestamps would all round alike.
	spreadDigits = 4
	// wholeFloats is where a float64 stops telling integers apart.
	wholeFloats = 1 << 53
	// noise is the share of the range below which a result is only rounding error.
	noise = 1e-12
)

// wide has room for any 64-bit integer, and does not overflow.
func wide() *big.Float { return new(big.Float).SetPrec(128) }

func (p point) exact() *big.Float {
	if math.Abs(p.y) >= wholeFloats && rawjson.IsInteger(p.text) {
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

// summarize needs at least one point.
func summarize(series []point) summary {
	sorted := slices.SortedFunc(slices.Values(series), func(a, b point) int {
		if a.y == b.y && math.Abs(a.y) >= wholeFloats {
			return rawjson.CompareNumbers(a.text, b.text)
		}
		return cmp.Compare(a.y, b.y)
	})
	n := len(series)
	low, high := sorted[0], sorted[n-1]
	result := summary{Count: n, Min: json.Number(low.text), Max: json.Number(high.text),
		First: json.Number(series[0].text), Last: json.Number(series[n-1].text)}
	s := scale{low.exact(), wide().Sub(high.exact(), low.exact())}
	if s.spread.Sign() == 0 {
		result.Mean, result.P50, result.P95, result.Stddev, result.Trend = result.Min, result.Min, result.Min, "0", "0"
		return result
	}
	shares := make([]float64, n)
	var meanX, meanY float64
	for i, p := range series {
		shares[i] = s.share(p)
		meanX, meanY = meanX+p.x, meanY+shares[i]
	}
	meanX, meanY = meanX/float64(n), meanY/float64(n)
	var xx, xy, yy float64
	for i, p := range series {
		dx, dy := p.x-meanX, shares[i]-meanY
		xx, xy, yy = xx+dx*dx, xy+dx*dy, yy+dy*dy
	}
	mean := wide().Add(s.low, s.span(meanY))
	if wide().Abs(mean).Cmp(s.span(noise)) < 0 {
		mean = wide()
	}
	result.Mean = s.level(mean, low, high)
	result.P50, result.P95 = s.level(quantile(sorted, 0.5), low, high), s.level(quantile(sorted, 0.95), low, high)
	result.Stddev, result.Trend = round(s.span(math.Sqrt(yy/float64(n-1))), digits), "0"
	if xx > 0 {
		result.Trend = round(s.span(xy/xx*(series[n-1].x-series[0].x)), digits)
	}
	result.Outliers = outliers(sorted)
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
