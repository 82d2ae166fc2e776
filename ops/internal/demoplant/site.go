// Package demoplant makes up the equipment of the demo's sites, so that questions about time have real answers.
//
// Every value is a function of time, and nothing is worked out before it is asked for. A site does the
// same in every week by the local clock, apart from a few incidents in the week before the demo starts.
// So an answer about "last week" is the same on any date, unless the clocks changed in it.
package demoplant

import (
	"math"
	"sync"
	"time"

	"aimpipe/internal/timespec"
)

// Timezone is where the sites are.
const Timezone = "Europe/Berlin"

const (
	day  = 24 * time.Hour
	week = 7 * day
	// weeksOfHistory reaches past the last change of the clocks, since summer time lasts 31 weeks at most.
	weeksOfHistory = 34
	// MeterPeriod is how often the meter is read. The power is constant between two readings.
	MeterPeriod = 5 * time.Minute
)

// A Site is one member's equipment. Its methods give the true state at any time, also during an outage.
type Site struct {
	// wellLPM is the well pump's usual flow, and siloPerDay the percent by which the silo fills.
	wellLPM, siloPerDay float64
	// The site draws baseKW day and night, and up to workKW more in the hours around busiestHour.
	baseKW, workKW, busiestHour float64

	// Last week's incidents are counted from its Monday. The pump may have run dry, and in the outage nothing was stored.
	dryRun, outage  stretch
	setpointChanged time.Duration

	start time.Time
	zone  *time.Location
	// lastMonday is what the clocks read when last week began, as if they showed UTC.
	lastMonday time.Time
	// workKWh returns the energy above the base load that a week has used by each reading of the meter.
	workKWh func() []float64
}

// A stretch is a part of a day or of a week, by the local clock.
type stretch struct{ from, length time.Duration }

func (s stretch) contains(t time.Duration) bool { return s.from <= t && t < s.from+s.length }

// Days since Monday.
const (
	tuesday = (iota + 1) * day
	wednesday
	thursday
	friday
	saturday
)

// Sites returns the sites by their members' names, for a demo that starts at that time.
func Sites(start time.Time) map[string]*Site {
	sites := map[string]*Site{
		"gw1": {
			wellLPM: 25, siloPerDay: 2.4, baseKW: 3, workKW: 9, busiestHour: 10.5,
			dryRun: stretch{friday + 12*time.Hour + 10*time.Minute, 3 * time.Minute},
			outage: stretch{tuesday + 3*time.Hour, 40 * time.Minute}, setpointChanged: tuesday + 8*time.Hour,
		},
		"gw2": {
			wellLPM: 55, siloPerDay: 3.3, baseKW: 6, workKW: 22, busiestHour: 16.5,
			outage: stretch{friday + 21*time.Hour, time.Hour}, setpointChanged: wednesday + 11*time.Hour,
		},
		"gw3": {
			wellLPM: 40, siloPerDay: 3, baseKW: 4, workKW: 14, busiestHour: 14.5,
			dryRun: stretch{tuesday + 6*time.Hour + 20*time.Minute, 12 * time.Minute},
			outage: stretch{wednesday + time.Hour, 3 * time.Hour}, setpointChanged: thursday + 14*time.Hour,
		},
	}
	zone, _ := timespec.LoadZone(Timezone) // The zones are built in.
	for _, site := range sites {
		site.start = start.Truncate(time.Millisecond)
		site.zone = zone
		// Truncate counts from the zero time, which was a Monday.
		site.lastMonday = site.clockAt(start).Truncate(week).Add(-week)
		site.workKWh = sync.OnceValue(site.addUpWork)
	}
	return sites
}

// clockAt returns what the site's clocks read at a time, as if they showed UTC.
func (s *Site) clockAt(at time.Time) time.Time {
	_, offset := at.In(s.zone).Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// sinceLastMonday places a time in the story, by the local clock. It is negative before last week.
func (s *Site) sinceLastMonday(at time.Time) time.Duration { return s.clockAt(at).Sub(s.lastMonday) }

func (s *Site) timeOfWeek(at time.Time) time.Duration { return wrap(s.sinceLastMonday(at), week) }

// wrap is the remainder that is never negative.
func wrap(t, period time.Duration) time.Duration { return (t%period + period) % period }

func round(x float64, decimals int) float64 {
	return math.Round(x*math.Pow10(decimals)) / math.Pow10(decimals)
}

// noise is the same at the same time of each week.
func (s *Site) noise(sensor uint64, at time.Time) float64 {
	return jitter(sensor, s.timeOfWeek(at).Minutes()+s.wellLPM*week.Minutes())
}

// IsDown reports whether the site is in its outage.
func (s *Site) IsDown(at time.Time) bool { return s.outage.contains(s.sinceLastMonday(at)) }

// wellRuns reports whether the well pump runs at a time of the week. Its morning run gets longer
// from Monday to Friday, and at the weekend there is no other.
func wellRuns(timeOfWeek time.Duration) bool {
	timeOfDay := timeOfWeek % day
	if timeOfWeek >= saturday {
		return stretch{7 * time.Hour, 50 * time.Minute}.contains(timeOfDay)
	}
	morning := stretch{6 * time.Hour, 80*time.Minute + timeOfWeek/day*10*time.Minute}
	noon := stretch{12 * time.Hour, 30 * time.Minute}
	evening := stretch{18*time.Hour + 15*time.Minute, 45 * time.Minute}
	return morning.contains(timeOfDay) || noon.contains(timeOfDay) || evening.contains(timeOfDay)
}

// WellRuns reports whether the well pump is on.
func (s *Site) WellRuns(at time.Time) bool { return wellRuns(s.timeOfWeek(at)) }

// WellLPM returns the well's flow in litres a minute.
func (s *Site) WellLPM(at time.Time) float64 {
	if !s.WellRuns(at) || s.dryRun.contains(s.sinceLastMonday(at)) {
		return 0
	}
	return round(s.wellLPM+0.5*s.noise(4, at), 1)
}

// workLoad returns the kW above the base load at a time of the week. It is zero at night, when the
// clocks change, so the hour that is repeated or skipped has only the base load.
func (s *Site) workLoad(timeOfWeek time.Duration) float64 {
	const wellKW, busyHours = 1.5, 5
	shareByDay := [...]float64{0.85, 0.9, 0.8, 1, 0.7, 0.3, 0.2}
	nearness := max(1-math.Abs((timeOfWeek%day).Hours()-s.busiestHour)/busyHours, 0)
	load := s.workKW * shareByDay[timeOfWeek/day] * nearness
	if wellRuns(timeOfWeek) {
		load += wellKW
	}
	return round(load, 2)
}

func (s *Site) addUpWork() []float64 {
	sums := []float64{0}
	for t := time.Duration(0); t < week; t += MeterPeriod {
		sums = append(sums, sums[len(sums)-1]+s.workLoad(t)*MeterPeriod.Hours())
	}
	return sums
}

// KW returns the power that the site draws.
func (s *Site) KW(at time.Time) float64 {
	return round(s.baseKW+s.workLoad(s.timeOfWeek(at).Truncate(MeterPeriod)), 2)
}

// KWh returns the meter's latest reading, which was 0 when the history began.
func (s *Site) KWh(at time.Time) float64 {
	sums := s.workKWh()
	weeks := (s.sinceLastMonday(at) + weeksOfHistory*week) / week
	work := float64(weeks)*sums[len(sums)-1] + sums[s.timeOfWeek(at)/MeterPeriod]
	return round(s.baseKW*at.Sub(s.historyStart()).Truncate(MeterPeriod).Hours()+work, 2)
}

func (s *Site) historyStart() time.Time {
	year, month, date := s.lastMonday.Add(-weeksOfHistory * week).Date()
	return time.Date(year, month, date, 0, 0, 0, 0, s.zone)
}

// SiloPercent returns how full the silo is. It fills evenly and is emptied every four weeks, last on the Monday before last week.
func (s *Site) SiloPercent(at time.Time) float64 {
	const leftOver = 4
	filling := wrap(at.Sub(s.historyStart())-(weeksOfHistory-1)*week, 4*week)
	return round(leftOver+s.siloPerDay*filling.Hours()/24+0.05*s.noise(5, at), 2)
}

// Setpoint returns the cold room's target, which was changed once.
func (s *Site) Setpoint(at time.Time) float64 {
	if s.sinceLastMonday(at) < s.setpointChanged {
		return 4
	}
	return 3
}

// deliveries are when the cold room's door is open on a working day.
var deliveries = []stretch{{9 * time.Hour, 15 * time.Minute}, {15*time.Hour + 30*time.Minute, 5 * time.Minute}}

// DoorIsOpen reports whether the cold room's door is open.
func (s *Site) DoorIsOpen(at time.Time) bool {
	t := s.timeOfWeek(at)
	return t < saturday && (deliveries[0].contains(t%day) || deliveries[1].contains(t%day))
}

// RoomCelsius returns the cold room's temperature. It swings with the compressor, rises while the door is open, and then recovers.
func (s *Site) RoomCelsius(at time.Time) float64 {
	const swing, cycle = 0.5, 40 * time.Minute
	const risePerMinute, minutesToRecover = 0.25, 20
	t := s.timeOfWeek(at)
	celsius := s.Setpoint(at) + swing*math.Sin(2*math.Pi*t.Minutes()/cycle.Minutes()) + 0.08*s.noise(6, at)
	for _, delivery := range deliveries {
		sinceOpened := t%day - delivery.from
		if t < saturday && sinceOpened > 0 {
			wasOpen := min(sinceOpened, delivery.length)
			celsius += risePerMinute * wasOpen.Minutes() * math.Exp(-(sinceOpened-wasOpen).Minutes()/minutesToRecover)
		}
	}
	return round(celsius, 1)
}
