package series

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestPaceTellsHowARecordReports(t *testing.T) {
	const minute, hour = 60.0, 3600.0
	random := rand.New(rand.NewPCG(1, 2))
	every := func(seconds float64) func(int) float64 { return func(int) float64 { return seconds } }
	noisy := func(int) any { return random.Float64() }
	toggling := func(i int) any { return i%2 == 0 }
	rising := func(i int) any { return i }
	// runs gives the intervals of values that come n at a time, with a pause before each lot.
	runs := func(n int, period, pause float64) func(int) float64 {
		return func(i int) float64 { return period + float64((i+n-1)%n/(n-1))*pause }
	}
	// flow is 0 at each 120th value.
	flow := func(i int) float64 { return (40 + random.Float64()) * float64(1-i%120/119) }
	for _, test := range []struct {
		name     string
		count    int
		interval func(i int) float64
		value    func(i int) any
		want     Reporting
	}{
		{"a setting", 3, every(hour), noisy, Undecided},
		{"a sensor", 8, every(minute), noisy, Steady},
		{"a sensor with jitter", 200, func(int) float64 { return 10 + 6*random.Float64() }, noisy, Steady},
		{"a sensor that loses a third of its values", 200, func(i int) float64 { return float64(10 + i%3/2*10) }, noisy, Steady},
		{"a sensor with one long outage", 200, func(i int) float64 { return 1 + float64(i/100*(100/max(i, 100)))*hour }, noisy, Steady},
		{"a fast sensor on a busy link", 200, func(int) float64 { return random.ExpFloat64() / 50 }, noisy, Steady},
		{"a sensor that is polled at random", 200, func(int) float64 { return 4 * random.ExpFloat64() }, noisy, Steady},
		{"a polled switch", 200, every(minute), func(i int) any { return i/50%2 == 0 }, Steady},
		{"a blinking heartbeat", 200, every(1), toggling, Steady},
		{"a switch on a timer", 200, every(hour), toggling, OnChange},
		{"a machine that steps through five states", 16, every(minute), func(i int) any { return fmt.Sprintf(`"step %d"`, i%5) }, OnChange},
		{"a fast machine with three states", 200, every(5), func(i int) any { return fmt.Sprintf(`"step %d"`, i%3) }, OnChange},
		{"a clock that is sent as text", 16, every(minute), func(i int) any { return fmt.Sprintf(`"12:%02d"`, i) }, Steady},
		{"a door", 28, func(int) float64 { return hour * random.ExpFloat64() }, toggling, OnChange},
		{"a sensor with a deadband", 200, func(int) float64 { return minute * random.ExpFloat64() }, noisy, OnChange},
		{"an alarm that fires now and then", 40, func(int) float64 { return hour * random.ExpFloat64() }, func(int) any { return true }, OnChange},
		{"a flow that ends each run with 0", 600, runs(120, minute, 10*hour), func(i int) any { return flow(i) }, OnChange},
		{"a flow that ends near 0, beside its total", 600, runs(120, minute, 10*hour), func(i int) any { return fmt.Sprintf("[%v,%d]", flow(i)+random.Float64(), i) }, OnChange},
		{"a sensor that just stops after each shift", 6000, runs(240, minute, 20*hour), noisy, Steady},
		{"a sensor with several outages", 600, runs(120, minute, hour/2), noisy, Steady},
		{"a meter with several outages", 600, runs(120, minute, hour/2), rising, Steady},
		{"a count of parts over two shifts", 5000, runs(960, minute, 8*hour), rising, OnChange},
		{"a level that is sent while it moves", 600, runs(60, minute, 5*hour), func(i int) any { return max(i%120, 120-i%120) }, OnChange},
		{"a deadband that is lively during a shift", 600, func(i int) float64 { return runs(120, minute, 10*hour)(i) + float64(i%5/4)*minute }, noisy, OnChange},
		{"a setting that was nudged once", 11, func(i int) float64 { return runs(10, 2, 240*hour)(i + 9) }, rising, OnChange},
		{"a setting that was nudged to and fro three times", 30, runs(10, 2, 50*hour), noisy, OnChange},
		{"a meter that has just come back", 20, runs(16, 1, 24*hour), rising, Steady},
	} {
		var pace Pace
		at := 0.0
		for i := range test.count {
			at += test.interval(i)
			pace.Add(Time(at*float64(Second)), fmt.Sprint(test.value(i)))
		}
		if got := pace.Reporting(); got != test.want || (pace.Hold() == Forever) == (got == Steady) {
			t.Errorf("%s is of kind %d and holds for %s, want kind %d", test.name, got, pace.Hold().Duration(), test.want)
		}
	}
}

func TestALongSteadyRecordIsSoonSeenToHaveSlowedDown(t *testing.T) {
	var pace Pace
	at := Time(0)
	add := func(count int, interval Time) {
		for range count {
			at += interval
			pace.Add(at, "1")
			pace.Reporting()
		}
	}
	add(5000, Second)
	add(4, 600*Second)
	if hold := pace.Hold(); hold != 1800*Second {
		t.Errorf("a value holds for %s", hold.Duration())
	}
}
