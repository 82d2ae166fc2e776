package anomaly_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/sample"
)

// sensor makes value number i from a normal noise, and from a random walk of that noise.
type sensor func(i, noise, walk float64) float64

// healthy sensors, in none of which anything happens.
var healthy = map[string]sensor{
	"steady":         func(_, noise, _ float64) float64 { return 20 + 0.2*noise },
	"constant":       func(_, _, _ float64) float64 { return 20 },
	"drifting":       func(i, noise, _ float64) float64 { return 20 + i/100 + 0.2*noise },
	"wandering":      func(_, noise, walk float64) float64 { return 20 + 0.02*walk + 0.05*noise },
	"quantized":      func(_, noise, _ float64) float64 { return math.Round(20.3 + 0.4*noise) },
	"slow quantized": func(i, _, _ float64) float64 { return math.Round(40+i/25) / 2 },
	"cycling":        func(i, noise, _ float64) float64 { return 20 + 2*math.Sin(i/10) + 0.1*noise },
	"switching":      func(i, noise, _ float64) float64 { return 20 + 2*math.Floor(math.Mod(i, 60)/30) + 0.1*noise },
	"sawtooth":       func(i, _, _ float64) float64 { return 20 + math.Mod(i, 70)/35 },
	"duty":           func(i, noise, _ float64) float64 { return (5 + 0.1*noise) * math.Floor(math.Mod(i+47, 95)/65) },
	"daily":          func(i, noise, _ float64) float64 { return 20 + 12*math.Sin(i*2*math.Pi/checkedFrom+3.14) + 0.2*noise },
	"held":           func(i, _, _ float64) float64 { return 20 + math.Sin(math.Pow(math.Floor(i/10), 2)) },
	"relay":          func(i, _, _ float64) float64 { return math.Floor(math.Mod(i, 40) / 25) },
	"counter":        func(i, _, _ float64) float64 { return math.Floor(i * i / 50) },
	"wrapping":       func(i, _, _ float64) float64 { return math.Mod(i, 700) },
	"clock":          func(i, noise, _ float64) float64 { return 1.8e9 + i + 0.01*noise },
}

// A fault lasts from faultStart up to faultEnd, in a series that is checked from checkedFrom on.
const seriesLength, checkedFrom, faultStart, faultEnd = 1000, 400, 600, 750

var epoch = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func second(i int) time.Time { return epoch.Add(time.Duration(i) * time.Second) }

// eachSecond gives a sample each second, but for those whose value is empty.
func eachSecond(n int, value func(i int) string) (events []sample.Event) {
	for i := range n {
		if v := value(i); v != "" {
			events = append(events, sampleOf("sensor", second(i), v))
		}
	}
	return events
}

// findings judges a sensor whose values a fault may change, and returns "KIND START END" for each finding.
func findings(t testing.TB, read sensor, seed uint64, fault func(i int, v, atStart, noise float64) string) (found []string) {
	random := rand.New(rand.NewPCG(seed, 7))
	walk, atStart := 0.0, 0.0
	events := eachSecond(seriesLength, func(i int) string {
		walk += random.NormFloat64()
		v := read(float64(i), random.NormFloat64(), walk)
		if i == faultStart {
			atStart = v
		}
		if i < faultStart || fault == nil {
			return fmt.Sprint(v)
		}
		return fault(i, v, atStart, random.NormFloat64())
	})
	for _, f := range search(t, events, second(checkedFrom)).Findings {
		found = append(found, fmt.Sprint(f.Kind, " ", int(f.Start.UTC().Sub(epoch).Seconds()), " ", int(f.End.UTC().Sub(epoch).Seconds())))
	}
	return found
}

func TestHealthySensorsHaveNoFindings(t *testing.T) {
	t.Parallel()
	for name, read := range healthy {
		for seed := range uint64(8) {
			if found := findings(t, read, seed, nil); found != nil {
				t.Errorf("%s, seed %d: %q", name, seed, found)
			}
		}
	}
}

func TestEachFaultIsFoundOnceAndWhereItIs(t *testing.T) {
	t.Parallel()
	type change func(v, atStart, noise float64) any
	const readings = "steady,drifting,wandering,quantized,cycling"
	for _, test := range []struct {
		name, kind, sensors string
		end, slack          int
		change              change
	}{
		{"a step and back", "shift", readings + ",constant,slow quantized,switching,sawtooth,duty,daily", faultEnd, 3, func(v, _, _ float64) any { return v + 12 }},
		{"a small step and back", "shift", "steady,drifting", faultEnd, 8, func(v, _, _ float64) any { return v - 0.7 }},
		{"a step for good", "shift", readings + ",constant", seriesLength, 3, func(v, _, _ float64) any { return v - 12 }},
		{"a short pulse", "shift", "steady,constant,wandering", faultStart + 8, 1, func(v, _, _ float64) any { return v + 5 }},
		{"a spike", "spike", readings + ",constant", faultStart + 1, 0, func(v, _, _ float64) any { return v + 9 }},
		{"a sentinel", "spike", readings, faultStart + 2, 0, func(_, _, _ float64) any { return -9999 }},
		{"noise", "noise", "steady,drifting,wandering", faultEnd, 12, func(v, _, noise float64) any { return v + 1.5*noise }},
		{"freezing", "stuck", "steady,drifting,wandering,cycling,counter,clock", faultEnd, 0, func(_, atStart, _ float64) any { return atStart }},
		{"freezing for good", "stuck", "held,relay,duty", seriesLength, 0, func(_, atStart, _ float64) any { return atStart }},
		{"nulls", "invalid", readings, faultEnd, 0, func(_, _, _ float64) any { return "null" }},
		{"text", "invalid", "steady", faultStart + 1, 0, func(_, _, _ float64) any { return `"error"` }},
		{"silence", "gap", readings + ",counter", faultEnd, 1, func(_, _, _ float64) any { return "" }},
	} {
		for name := range strings.SplitSeq(test.sensors, ",") {
			for seed := range uint64(3) {
				found := findings(t, healthy[name], seed, func(i int, v, atStart, noise float64) string {
					if i >= test.end {
						return fmt.Sprint(v)
					}
					return fmt.Sprint(test.change(v, atStart, noise))
				})
				kind, start, end := "", 0, 0
				if len(found) == 1 {
					_, _ = fmt.Sscan(found[0], &kind, &start, &end) // the comparison shows a failure
				}
				if kind != test.kind || max(start-faultStart, faultStart-start, end-test.end+1, test.end-1-end) > test.slack {
					t.Errorf("%s in a %s sensor, seed %d: %q, want %s %d %d", test.name, name, seed, found, test.kind, faultStart, test.end-1)
				}
			}
		}
	}
}

func TestAStepBackEndsAShiftOnASlowWave(t *testing.T) {
	for phase := range uint64(12) {
		random := rand.New(rand.NewPCG(phase, 1))
		events := eachSecond(1440, func(i int) string {
			level := 50 + 3*math.Sin(float64(i)/95+float64(phase)/2) + random.NormFloat64()/5
			if 960 <= i && i < 1200 {
				level -= 15
			}
			return fmt.Sprint(level)
		})
		found := search(t, events, second(720)).Findings
		if len(found) != 1 || !strings.Contains(found[0].Message, "09:16:00, and came back after 3m59s") {
			t.Errorf("phase %d:%s", phase, messages(found))
		}
	}
}

func TestASlowRunawayIsFound(t *testing.T) {
	found := findings(t, healthy["steady"], 1, func(i int, v, _, _ float64) string { return fmt.Sprint(v + float64(i-faultStart)/20) })
	if len(found) != 1 || !strings.HasPrefix(found[0], "shift 6") || !strings.HasSuffix(found[0], " 999") {
		t.Errorf("the findings are %q", found)
	}
}
