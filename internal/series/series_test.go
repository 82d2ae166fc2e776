package series

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// pointsOf reads numbers, and gives them the times 0 s, 1 s and so on.
func pointsOf(numbers string) (points []Point) {
	for i, text := range strings.Fields(numbers) {
		value, _ := strconv.ParseFloat(text, 64)
		points = append(points, Point{Time(i) * Second, NumberOf(text, value)})
	}
	return points
}

func bucketOf(numbers string) *Bucket {
	b := &Bucket{Spread: &Spread{Keep: 100}}
	for _, p := range pointsOf(numbers) {
		b.Add(p)
	}
	return b
}

func TestFiguresNeitherOverflowNorLoseDigits(t *testing.T) {
	for numbers, want := range map[string]string{ // the mean, the deviation, the median and the trend
		"1 2 3 4":          "2.5 1.29099 2.5 3",
		"0 0 0":            "0 0 0 0",
		"-1.7e308 1.7e308": "0 2.40416e+308 0 3.4e+308",
		"1e-300 3e-300":    "2e-300 1.41421e-300 2e-300 2e-300",
		"1e-300 1e300":     "5e+299 7.07107e+299 5e+299 1e+300",
		"18446744073709551610 18446744073709551614": "18446744073709551612 2.82843 18446744073709551612 4",
	} {
		b := bucketOf(numbers)
		trend, _ := b.Spread.Trend()
		if got := fmt.Sprintf("%s %s %s %s", b.Samples.Mean(), b.Spread.Stddev(), b.Spread.Quantile(0.5), trend); got != want {
			t.Errorf("%s gives %s, want %s", numbers, got, want)
		}
	}
}

func TestHeldValuesWeighByTheirTime(t *testing.T) {
	b := bucketOf("5")
	b.Hold(NumberOf("2", 2), Span{-45 * Second, 0})
	b.Hold(NumberOf("5", 5), Span{0, 15 * Second})
	carried, _, _ := b.Extremes(true)
	sampled, _, _ := b.Extremes(false)
	if got := fmt.Sprintf("%s %s %s %s", b.Held.Mean(), b.Held.Total(30), carried.Text, sampled.Text); got != "2.75 5.5 2 5" {
		t.Errorf("the mean, the total and the two minimums are %s", got)
	}
}

func TestReaches(t *testing.T) {
	for numbers, want := range map[string]string{
		"10 20 30": "at 9s", "130 120 110": "at 3s", "30 20 10": "leads away", "90 100 110": "has passed",
		"0 0 0 9 9 9": "fits it badly", "5 5 5": "does not change", "1 2": "three values", "0 1e-12 2e-12": "hundred years",
	} {
		at, got := bucketOf(numbers).Spread.Reaches(100)
		if got == "" {
			got = fmt.Sprint("at ", at.Duration())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", numbers, got, want)
		}
	}
}

func TestAFallThatIsTakenBackLeavesNoTraceInAnEarlierBucket(t *testing.T) {
	var counter Counter
	var buckets [2]Increase
	for i, p := range pointsOf("5000 5001 7 5002 5003") {
		counter.Add(p, &buckets[i/3])
	}
	if buckets[0].Total != 1 || buckets[1].Total != 2 || buckets[0].Resets+buckets[1].Resets != 0 {
		t.Errorf("the buckets are %+v", buckets)
	}
}

func TestEpisodes(t *testing.T) {
	truths := map[rune]Truth{'T': True, 'F': False, 'n': Undefined, '-': Interrupted}
	// Each letter is one second. The span runs from 2 s to 10 s, with an edge at 6 s.
	for _, test := range []struct {
		seconds     string
		join, least Time
		want        string // each episode as START-END:WITHIN, and each bucket as {COUNT HELD KNOWN}
	}{
		{"TTTFFTTFFT", -1, 0, "0-3:1 5-7:2 9-10:1 {1 2 4} {1 2 4}"},
		{"TTFFFFFFFF", -1, 0, "{0 0 4} {0 0 4}"},
		{"FFFFFFTFFF", -1, 0, "6-7:1 {0 0 4} {1 1 4}"},
		{"FFTT--TTFF", -1, 0, "2-8:4 {1 2 2} {0 2 4}"},
		{"FFTTnnTTFF", -1, 0, "2-4:2 6-8:2 {1 2 2} {1 2 4}"},
		{"FFTT--FFFF", -1, 0, "2-4:2 {1 2 2} {0 0 4}"},
		{"TTTFFTTFFT", -1, 3, "0-3:1 {0 1 4} {0 0 4}"},
		{"FFFTFTFFTF", 1, 2, "3-6:3 {1 3 4} {0 0 4}"},
	} {
		var got []string
		finder := EpisodeFinder{Join: test.join * Second, Least: test.least * Second, Edges: []Time{2 * Second, 6 * Second, 10 * Second}}
		finder.Found = func(e Episode) {
			got = append(got, fmt.Sprintf("%d-%d:%d", e.Start/Second, e.End/Second, e.Within/Second))
		}
		for i, letter := range test.seconds {
			finder.Set(Time(i)*Second, truths[letter])
		}
		finder.Finish(10 * Second)
		for _, b := range finder.Buckets {
			got = append(got, fmt.Sprintf("{%d %d %d}", b.Count, b.Held/Second, b.Known/Second))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s gives %s, want %s", test.seconds, got, test.want)
		}
	}
}

func TestAThinnedTraceKeepsItsPeakAndItsCount(t *testing.T) {
	var trace Trace
	for _, p := range pointsOf(strings.Repeat("1 2 ", 300) + "99 " + strings.Repeat("1 2 ", 200)) {
		trace.Add(p, 16)
	}
	whole := trace.Cells[0]
	for _, cell := range trace.Cells[1:] {
		whole.join(cell)
	}
	if len(trace.Cells) > 16 || whole.Count != 1001 || whole.High != 99 || whole.HighAt != 600*Second {
		t.Errorf("%d cells together are %+v", len(trace.Cells), whole)
	}
}

func TestAPairingTakesTheNearestValueOnEitherSide(t *testing.T) {
	const fast, slow = 0, 1
	for _, offset := range []Time{-Second / 4, Second / 4} {
		random := rand.New(rand.NewPCG(1, 2))
		var pairing Pairing
		for i := range Time(1000) {
			x := random.NormFloat64()
			if i%10 == 5 && offset < 0 {
				pairing.Add(slow, i*Second+offset, -x)
			}
			pairing.Add(fast, i*Second, x)
			if i%10 == 5 && offset > 0 {
				pairing.Add(slow, i*Second+offset, -x)
			}
		}
		if pairs := pairing.Of(slow, fast); pairs.count != 100 || math.Abs(pairs.r()+1) > 1e-9 {
			t.Errorf("with an offset of %s, %d pairs give %v", offset.Duration(), pairs.count, pairs.r())
		}
	}
}
