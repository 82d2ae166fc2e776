package health_test

import (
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
				w.value(seconds, key, strconv.Itoa(int(seconds)%997))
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
