package monitor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/notify"
	"aimpipe/internal/sample"
	"aimpipe/internal/watch"
)

// These tests make the updates themselves, since weeks of a simulator's pings would take minutes.
// The tests of the command run the whole program for hours.

type inbox struct {
	mu  sync.Mutex
	got []string
}

func (i *inbox) String() string { return "the inbox" }

func (i *inbox) Send(_ context.Context, message []byte) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.got = append(i.got, gjson.GetBytes(message, "text").Str)
	return nil
}

// runFridge gives a monitor a temperature every half minute for some days, and calls eachDay after each.
// moreKeys is added to its expectation.
func runFridge(t *testing.T, moreKeys string, days int, celsius func(since time.Duration) float64, eachDay func()) []string {
	path := filepath.Join(t.TempDir(), "expect.toml")
	if err := os.WriteFile(path, []byte("[[expect]]\nrecord = 'fridge'\nevery = '1m'\nholds = 'celsius < 8'\n"+moreKeys), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := expect.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	rules, _ := source.Rules("")
	to := &inbox{}
	m, err := New(Config{
		Instances: []watch.Instance{{Name: "shop"}},
		Rules:     func(watch.Instance) (expect.Rules, error) { return rules, nil },
		Receivers: map[string]notify.Receiver{"inbox": to},
		Zone:      time.UTC,
		Print:     func(health.TimelineEvent) {},
		Say:       func(message string) { t.Error(message) },
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { m.keepReviewing(ctx) })
	running.Go(func() { m.queues["inbox"].Run(t.Context(), ctx) })

	const period = 30 * time.Second
	time.Sleep(reviewEvery / 2) // at the instant of a review, either of the two could come first
	start := time.Now()
	for n := range days * int(24*time.Hour/period) {
		now := time.Now()
		update := watch.Update{Tick: true, Coverage: aimx.Coverage{Keys: []string{"fridge"}, Alive: now}}
		update.Events = []sample.Event{{At: now, Key: "fridge", Data: fmt.Appendf(nil, `{"celsius":%v}`, celsius(now.Sub(start)))}}
		if n == 0 {
			update.Description = &watch.Description{}
			update.Listing = &watch.Listing{Records: []aimx.Record{{Key: "fridge", Buffer: aimx.SingleLatest}}, Asked: now, Got: now}
		}
		_ = m.members[0].Take(update)
		time.Sleep(period)
		if time.Since(start)%(24*time.Hour) == 0 {
			eachDay()
		}
	}
	stop()
	running.Wait()
	return to.got
}

func TestAHealthyMonthIsSilentAndTakesNoMoreMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heaps []uint64
		got := runFridge(t, "", 30, func(since time.Duration) float64 { return 4 + float64(since/time.Second%997)/1000 }, func() {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heaps = append(heaps, stats.HeapAlloc)
		})
		// Two bytes for each value would be 170 KB.
		if len(got) > 0 || heaps[29] > heaps[0]+100<<10 {
			t.Errorf("the messages are %q, and the heap went from %d to %d bytes", got, heaps[0], heaps[29])
		}
	})
}

func TestAnOpenFaultIsRecalledEveryFourHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := runFridge(t, "", 3, func(since time.Duration) float64 {
			if since >= 5*time.Hour && since < 54*time.Hour {
				return 9 + float64(since/time.Second%997)/1000
			}
			return 4 + float64(since/time.Second%997)/1000
		}, func() {})
		if len(got) != 14 || !strings.HasPrefix(got[0], "CRITICAL shop fridge") || !strings.HasPrefix(got[13], "RESOLVED shop fridge") ||
			strings.Count(fmt.Sprint(got), "still open: CRITICAL shop fridge") != 12 {
			t.Errorf("49 hours of a fault give %d messages: %q", len(got), got)
		}
	})
}

func TestTheHoursToAReminderCountFromTheFirstMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := runFridge(t, "for = '4h'\n", 1, func(since time.Duration) float64 {
			if since > time.Hour+10*time.Second && since < 8*time.Hour {
				return 9
			}
			return 4
		}, func() {})
		if len(got) != 2 {
			t.Errorf("a fault that was open for three hours gives %q", got)
		}
	})
}

func TestAValueThatHoversWithoutAClearsSendsFewMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := runFridge(t, "", 1, func(since time.Duration) float64 {
			isHovering := since >= time.Hour && since < 7*time.Hour
			if isHovering && since%time.Minute == 0 || since == 12*time.Hour {
				return 8.1
			}
			return 7.9
		}, func() {})
		var labels []string
		for _, text := range got {
			labels = append(labels, strings.Fields(text)[0])
		}
		// The third beginning says that it recurs, and so does the one four hours later. The excursion at noon is a new one.
		const want = "[CRITICAL RESOLVED CRITICAL RESOLVED CRITICAL CRITICAL RESOLVED CRITICAL RESOLVED]"
		if fmt.Sprint(labels) != want || !strings.Contains(got[4], "keeps coming back") || !strings.Contains(got[6], "T06:59:31") {
			t.Errorf("360 excursions and a later one give %q", got)
		}
	})
}

func TestAValueThatSwingsSlowlyDoesNotCountAsStaying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := runFridge(t, "", 1, func(since time.Duration) float64 {
			if since < 3*time.Hour && since%(10*time.Minute) >= 5*time.Minute {
				return 9
			}
			return 4
		}, func() {})
		if len(got) != 6 {
			t.Errorf("18 excursions of five minutes give %q", got)
		}
	})
}

func TestAValueThatHoversAtItsCriticalLimitSendsFewMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := runFridge(t, "severity = 'warning'\n[[expect]]\nrecord = 'fridge'\nholds = 'celsius < 20'\n", 1, func(since time.Duration) float64 {
			isHovering := since >= time.Hour && since < 2*time.Hour
			switch {
			case isHovering && since%time.Minute == 0 || since == 3*time.Hour:
				return 25
			case since < 4*time.Hour:
				return 9
			}
			return 4
		}, func() {})
		var labels []string
		for _, text := range got {
			labels = append(labels, strings.Fields(text)[0])
		}
		const want = "[WARNING CRITICAL WARNING CRITICAL WARNING CRITICAL still CRITICAL WARNING RESOLVED]"
		if fmt.Sprint(labels) != want || !strings.HasPrefix(got[6], "still open: WARNING") {
			t.Errorf("60 critical excursions and a later one give %q", got)
		}
	})
}
