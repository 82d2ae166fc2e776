package health

import (
	"slices"
	"testing"
	"time"
)

// alarms plays a day of looks at a record, and returns when it was overdue. count gives its values up to a time.
func alarms(looks []time.Duration, count func(time.Duration) int64) (overdue []time.Duration) {
	start := time.Unix(1_800_000_000, 0)
	f := RecordState{Seen: start, SilentSince: start}
	for i, last := 0, time.Duration(0); last < 24*time.Hour; i++ {
		at := last + looks[i%len(looks)]
		f.observe(start.Add(at), uint64(count(at)-count(last)), f.Seen, start.Add(at))
		if f.Pace.period() > 0 && f.silence() >= f.Pace.maxSilence() {
			overdue = append(overdue, at)
		}
		last = at
	}
	return overdue
}

var schedules = map[string][]time.Duration{"a scrape": {15 * time.Second}, "a cron job": {time.Second, 299 * time.Second}}

func TestAHealthyRecordIsNotOverdueOnceItsPaceIsKnown(t *testing.T) {
	const settled = time.Hour
	for name, count := range map[string]func(time.Duration) int64{
		"fast":    func(t time.Duration) int64 { return int64(t / (100 * time.Millisecond)) },
		"slow":    func(t time.Duration) int64 { return int64(t / (7 * time.Minute)) },
		"batches": func(t time.Duration) int64 { return 100 * int64((t+70*time.Second)/(71*time.Second)) },
		"slowed down": func(t time.Duration) int64 {
			return int64(min(t, 10*time.Minute)/(100*time.Millisecond) + t/(47*time.Second))
		},
	} {
		for schedule, looks := range schedules {
			if overdue := alarms(looks, count); len(overdue) > 0 && overdue[len(overdue)-1] > settled {
				t.Errorf("%s under %s is overdue %d times, last at %s", name, schedule, len(overdue), overdue[len(overdue)-1])
			}
		}
	}
}

func TestAnOutageAfterOneLookIsNoPause(t *testing.T) {
	// It is out from the first look until 10:00, and again from 10:05.
	count := func(t time.Duration) int64 {
		return int64((min(t, time.Second) + min(max(t-10*time.Hour, 0), 5*time.Minute+time.Second)) / (100 * time.Millisecond))
	}
	if overdue := alarms(schedules["a cron job"], count); !slices.Contains(overdue, 10*time.Hour+10*time.Minute) {
		t.Errorf("the second outage was not found at once: %v", overdue)
	}
}

func TestAnOutageDoesNotHideTheNext(t *testing.T) {
	// It is out in every third hour.
	count := func(t time.Duration) int64 {
		return int64((t/(3*time.Hour)*2*time.Hour + min(t%(3*time.Hour), 2*time.Hour)) / (100 * time.Millisecond))
	}
	for schedule, looks := range schedules {
		found := map[time.Duration]bool{}
		for _, at := range alarms(looks, count) {
			into := (at-1)%(3*time.Hour) - 2*time.Hour
			if into < 0 {
				t.Errorf("under %s it is overdue at %s, when it flows", schedule, at)
			}
			if into <= 30*time.Second {
				found[at/(3*time.Hour)] = true
			}
		}
		if len(found) != 8 {
			t.Errorf("under %s, %d of 8 outages were found at once", schedule, len(found))
		}
	}
}
