package series

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

// Reporting is the way in which a record sends its values. It decides what a silence means.
type Reporting int

const (
	// Undecided means that there are too few values to show a pace. Treat the record as one that reports on change.
	Undecided Reporting = iota
	// OnChange means that the record is silent while nothing changes, so its last value holds however old it is.
	OnChange
	// Steady means that values come at a regular pace, so a long silence is a fault, and the value is unknown then.
	Steady
)

// Pace tells from a record's values how it reports. It can be asked at any time, and its memory is bounded.
type Pace struct {
	Spacing

	latest   string
	previous uint64 // the hash of the latest value
	numbers  numberTrends
	repeats  int
	states   []uint64 // the hashes of the different values, until there are more than mostNamedStates

	// interval is the time between the latest two values.
	interval Time
	// restsAfter is the hash of the value after which most pauses have begun, and restsAlike how many more began after it than after others.
	restsAfter uint64
	restsAlike int
	// restsAtZero is how many pauses have begun after a number had fallen to about zero.
	restsAtZero int
	// knownToRest is set if values other than those that were added have shown it.
	knownToRest bool

	// The verdict takes a sort, so it is kept until Count reaches nextVerdict.
	reporting   Reporting
	hold        Time
	nextVerdict int
	// late counts the values that came after the one before had ceased to hold.
	late uint
}

// fewStates is the most values that a switch or a mode is taken to have.
const fewStates = 4

// mostNamedStates is that for a record without numbers, such as the steps of a machine's program.
const mostNamedStates = 16

// enoughForTrends is how many values are parsed to see how their numbers move.
const enoughForTrends = 256

var hashSeed = maphash.MakeSeed()

// Add takes the time and the JSON of the record's next value.
func (p *Pace) Add(at Time, value string) {
	if p.Count > 0 {
		p.addInterval(at - p.Covered.End)
	}
	p.Spacing.Add(at)
	hash := maphash.String(hashSeed, value)
	if hash == p.previous {
		p.repeats++
	}
	p.latest, p.previous = value, hash
	if p.Count <= enoughForTrends {
		p.numbers.add(value)
	}
	if len(p.states) <= mostNamedStates && !slices.Contains(p.states, hash) {
		p.states = append(p.states, hash)
	}
}

// addInterval keeps a majority vote on the value after which the record pauses.
func (p *Pace) addInterval(interval Time) {
	isPause := p.interval > 0 && interval > max(pauseFactor*p.interval, Second)
	p.interval = interval
	if p.reporting == Steady && interval > p.hold {
		p.late++
		if bits.OnesCount(p.late) == 1 { // Late values may be a new pace, so the verdict is renewed whenever their number has doubled.
			p.nextVerdict = 0
		}
	}
	if !isPause {
		return
	}
	if interval > longestBurst && p.numbers.isNearZero(p.latest) {
		p.restsAtZero++
	}
	if p.restsAlike == 0 {
		p.restsAfter = p.previous
	}
	if p.restsAfter == p.previous {
		p.restsAlike++
	} else {
		p.restsAlike--
	}
}

// SetResting says that the record is known to be one that [Pace.HoldsAtRest].
func (p *Pace) SetResting() {
	p.knownToRest = true
	p.nextVerdict = 0
}

// RarelyRepeats reports whether the record may be one that sends only changes. A recorder writes
// the present value again when it reconnects, so a few repeats prove nothing.
func (p *Pace) RarelyRepeats() bool { return p.repeats*4 < p.Count }

// Reporting returns how the record seems to report, going by its values so far.
func (p *Pace) Reporting() Reporting {
	if p.Count >= p.nextVerdict {
		p.nextVerdict = p.Count + p.Count/4
		p.reporting, p.hold = p.classify(), Forever
		if p.reporting == Steady {
			p.hold = max(p.MaxSilence()/2, Second)
		}
	}
	return p.reporting
}

// Hold returns for how long a value stays in force if no other follows. A steady record may miss two reports.
func (p *Pace) Hold() Time {
	p.Reporting()
	return p.hold
}

func (p *Pace) classify() Reporting {
	const fewest, many = 7, 30 // intervals
	if p.knownToRest || p.HoldsAtRest(p.Covered.End) {
		return OnChange
	}
	intervals := slices.Sorted(slices.Values(p.intervals.kept))
	if len(intervals) < fewest {
		return Undecided
	}
	short := intervals[len(intervals)/4]
	usual := Time(intervals[len(intervals)/2])
	long := intervals[(len(intervals)-1)*3/4]

	if p.stepsThroughStates(usual) {
		return OnChange
	}
	// A few intervals can be alike by chance, so they must be more alike than many.
	if long <= 1.25*short || len(intervals) >= many && long <= 2*short {
		return Steady
	}
	// Delays and losses on the way can hide the pace of a fast record, and few states change that often.
	if len(intervals) >= many && usual < 10*Second {
		return Steady
	}
	return OnChange
}

// stepsThroughStates reports whether the record is a switch or a mode that is sent when it changes. One that
// is on a timer is as regular as a steady record. But a steady record with so few values would repeat them.
func (p *Pace) stepsThroughStates(usualInterval Time) bool {
	const slowestHeartbeat = 5 * Second // A heartbeat blinks between two values, and its silence is a fault.
	states := len(p.states)
	isSwitch := states <= fewStates && usualInterval > slowestHeartbeat
	statesRecur := states <= mostNamedStates && 2*states <= p.Count
	isProgram := len(p.numbers) == 0 && states > 2 && statesRecur
	return p.RarelyRepeats() && (isSwitch || isProgram)
}
