package timeops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestCorrelateFindsLagsAndSeesThroughTrends(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	const n, margin = 600, 100
	// Each case makes a and b at second i from two white noises and their random walks.
	type random struct{ white, walk []float64 }
	for _, test := range []struct {
		name      string
		pair      func(i int, x, y random) (a, b float64)
		first     string
		lag       float64
		size      [2]float64 // of r
		trendOnly bool
	}{
		{"noise that follows", func(i int, x, y random) (float64, float64) { return x.white[i], x.white[i-7] + y.white[i]/3 }, "a", 7, [2]float64{0.9, 1}, false},
		{"a walk that leads", func(i int, x, y random) (float64, float64) { return x.walk[i], -x.walk[i+30] + y.white[i]/3 }, "b", 30, [2]float64{0.9, 1}, false},
		{"a cycle that follows", func(i int, x, y random) (float64, float64) {
			return math.Sin(float64(i)/10) + x.white[i]/20, math.Sin(float64(i-6)/10) + y.white[i]/20
		}, "a", 6, [2]float64{0.95, 1}, false},
		{"together", func(i int, x, y random) (float64, float64) { return x.walk[i], x.walk[i] + y.white[i] }, "a", 0, [2]float64{0.9, 1}, false},
		{"unrelated", func(i int, x, y random) (float64, float64) { return x.white[i], y.white[i] }, "a", 0, [2]float64{0, 0.15}, false},
		{"both rise", func(i int, x, y random) (float64, float64) {
			return float64(i)/20 + x.white[i], float64(i)/30 + y.white[i]
		}, "a", 0, [2]float64{0.9, 1}, true},
		{"both rise and wander", func(i int, x, y random) (float64, float64) { return float64(i) + x.walk[i], y.walk[i] - float64(i) }, "a", 0, [2]float64{0.9, 1}, true},
		{"both rise and are related", func(i int, x, y random) (float64, float64) {
			return float64(i)/20 + x.white[i], float64(i)/30 + x.white[i] + y.white[i]/3
		}, "a", 0, [2]float64{0.9, 1}, false},
	} {
		for seed := range uint64(6) {
			source := rand.New(rand.NewPCG(seed, 9))
			var made [2]random
			for k := range made {
				for walk := 0.0; len(made[k].white) < n+2*margin; {
					step := source.NormFloat64()
					walk += step
					made[k] = random{append(made[k].white, step), append(made[k].walk, walk)}
				}
			}
			rows := timedRows(n, func(i int) string {
				a, b := test.pair(i+margin, made[0], made[1])
				return fmt.Sprintf(`{"a":%g,"b":%g}`, a, b)
			})
			answer := onRows(c, rows, "", `{"op":"correlate","params":{"of":"$a"}}`).OK()
			got := answer.Get("result.0")
			size, lag := math.Abs(got.Get("r").Num), got.Get("lag").Num
			if got.Get("a").Str != test.first || lag != test.lag || size < test.size[0] || size > test.size[1] ||
				got.Get("trend_only").Bool() != test.trendOnly || strings.Contains(answer.Get("note").Str, "trend") != test.trendOnly {
				t.Errorf("%s, seed %d: %s", test.name, seed, answer.Raw)
			}
		}
	}
}
