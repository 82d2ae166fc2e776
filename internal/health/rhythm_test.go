package health_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"aimpipe/internal/health"
)

const (
	hour = 3600.0
	day  = 24 * hour
)

// work gives each record a reading every 10 s, at those times of a span at which its machine runs.
func (w *watcher) work(from, to float64, runs map[string]func(seconds int) bool) {
	for seconds := from; seconds < to; seconds += 10 {
		for _, key := range plantKeys {
			if runs[key] != nil && runs[key](int(seconds)) {
				w.value(seconds, key, strconv.Itoa(int(seconds)*31%997))
			}
		}
	}
}

func always(int) bool { return true }

func TestAMachineThatRestsIsNoFault(t *testing.T) {
	for name, runs := range map[string]func(seconds int) bool{
		"a pump that runs twice a day": func(s int) bool { return s%(12*hour) < hour },
		"a day shift on five days":     func(s int) bool { return s%day < 8*hour && s%(7*day) < 5*day },
		"a line that stops on Sundays": func(s int) bool { return s%(7*day) < 6*day },
		"a shift before the holidays":  func(s int) bool { return s%day < 8*hour && (s < 8*day || s > 21*day) },
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			w.work(0, 23*day, map[string]func(int) bool{"a": runs, "b": always})
			w.wantTold(23 * day)
		})
	}
}

func TestASilenceThatMayBeARestIsUnknownAndNotOK(t *testing.T) {
	w := watch(t, `record="b", every="1m"`)
	w.work(0, 2*hour, map[string]func(int) bool{"a": func(s int) bool { return s < hour }, "b": always})
	w.wantTold(2 * hour)
	if report := w.Report(); report.Status != health.Unknown || !strings.Contains(strings.Join(report.Unchecked, "\n"), "whether the pauses of a are normal") {
		t.Errorf("the report is %+v", report)
	}
}

func TestALinkThatHasNotRestedForAWeekIsMissedAlsoAfterARestartOfTheMonitor(t *testing.T) {
	w := watch(t)
	both := map[string]func(int) bool{"a": always, "b": always}
	w.work(0, 4*day, both)
	w.restartAt(4*day, 4*day)
	w.work(4*day, 8*day, both)
	w.work(8*day, 9*day, map[string]func(int) bool{"b": always})
	w.work(9*day, 9*day+hour, both)
	w.wantTold(9*day+hour, "691190 fault warning silent_record a", "777600 resolved silent_record a")
}

func TestLinksThatAllStopTogetherAreALostBroker(t *testing.T) {
	w := watch(t)
	w.flow(1, 60, "a", "b")
	w.flow(120, 200, "a", "b")
	w.wantTold(200, "60 fault critical silent_record a", "120 resolved silent_record a")
}

func TestLinksThatWereSeenToStartTogetherAreOneMachine(t *testing.T) {
	w := watch(t)
	shift := func(s int) bool { return s%day > 16*hour }
	w.work(0, 3*day, map[string]func(int) bool{"a": shift, "b": shift})
	w.wantTold(3*day + hour)
}

// The watch starts on a Sunday. Link b keeps flowing, so the broker is well.
func TestASensorThatDiesInTheFirstWeekIsMissed(t *testing.T) {
	const guard = `record="a", holds="value < 1000"`
	for name, c := range map[string]struct {
		entries          []string
		diesAt, missedAt float64
	}{
		"at once if its values are expected to be good":    {[]string{guard}, 300, 300 + 60},
		"at once on a workday after a whole day":           {nil, 2 * day, 2*day + 60},
		"on Monday if it may be resting for the weekend":   {nil, 5*day + 18*hour, 8*day + 15*hour},
		"after a day if it may have ended its first shift": {nil, 20 * hour, 45 * hour},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, c.entries...)
			runs := map[string]func(int) bool{"a": func(s int) bool { return s <= int(c.diesAt) }, "b": always}
			w.work(0, c.missedAt, runs)
			w.wantTold(c.missedAt - 1)
			w.wantTold(c.missedAt+1, fmt.Sprint(c.diesAt, " fault warning silent_record a"))
		})
	}
}

func TestASensorThatDiesWhileNoMonitorRunsIsMissed(t *testing.T) {
	w := watch(t, `record="a", holds="value < 1000"`)
	w.work(0, hour, map[string]func(int) bool{"a": always, "b": always})
	w.restartAt(hour, 2*hour)
	w.work(2*hour, 3*hour, map[string]func(int) bool{"b": always})
	w.wantTold(3*hour, "7200 fault warning silent_record a")
}

func TestAMachineThatSaysItHasStoppedIsNotMissed(t *testing.T) {
	for name, c := range map[string]struct {
		stopsAt    float64
		key, value string
	}{
		"by a zero":                {hour, "a", "0"},
		"by a zero after ten days": {10 * day, "a", "0"},
		"in a record beside it":    {hour, "setting", `"off"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, `record="a", holds="value < 1000"`)
			w.value(0, "setting", `"on"`)
			w.work(0, c.stopsAt, map[string]func(int) bool{"a": always, "b": always})
			w.each(c.stopsAt, c.key, c.value+" "+c.value)
			w.work(c.stopsAt+10, c.stopsAt+20*hour, map[string]func(int) bool{"b": always})
			w.wantTold(c.stopsAt + 20*hour)
			if report := w.Report(); c.key == "a" && strings.Contains(fmt.Sprint(report.Unchecked), "pauses") {
				t.Errorf("the report is %+v", report)
			}
		})
	}
}

func TestAGuardedMachineThatStopsWithoutASignIsToldOnlyTwice(t *testing.T) {
	w := watch(t, `record="a", holds="value < 1000"`)
	w.work(0, 23*day, map[string]func(int) bool{"a": func(s int) bool { return s%day < 8*hour && s%(7*day) < 5*day }, "b": always})
	w.wantTold(23*day, "28790 fault warning silent_record a", "86400 resolved silent_record a", "115190 fault warning silent_record a", "172800 resolved silent_record a")
}

func TestALevelThatRisesOnlyWhileItsPumpRunsIsNotMissed(t *testing.T) {
	w := watch(t, `record="a", holds="value < 1e6"`)
	for seconds := 0; seconds < 5*day; seconds += 10 {
		if seconds%day < hour {
			w.value(float64(seconds), "a", strconv.Itoa(seconds))
		}
	}
	w.wantTold(5 * day)
}

func TestASettingThatIsRampedOnceIsNotMissed(t *testing.T) {
	w := watch(t, `record="a", holds="value < 1000"`)
	for i := range 9 {
		w.value(float64(i)*day, "a", strconv.Itoa(i))
	}
	w.flow(9*day, 9*day+100, "a")
	w.wantTold(30 * day)
}

func TestAMeterThatReportsItsZerosIsMissed(t *testing.T) {
	w := watch(t, `record="a", holds="value < 1000"`)
	w.flow(1, 202, "a")
	w.each(203, "a", strings.Repeat("0 ", 100))
	w.wantTold(400, "302 fault warning silent_record a")
}
