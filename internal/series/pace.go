package series

import (
	"hash/maphash"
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

	previous uint64 // the hash of the latest value
	repeats  int
	states   []uint64 // the hashes of the different values, until there are more than fewStates

	// The verdict takes a sort, so it is kept until Count reaches nextVerdict.
	reporting   Reporting
	hold        Time
	nextVerdict int
}

// fewStates is the most values that a switch or a mode is taken to have.
const fewStates = 4

var hashSeed = maphash.MakeSeed()

// Add takes the time and the JSON of the record's next value.
func (p *Pace) Add(at Time, value string) {
	p.Spacing.Add(at)
	hash := maphash.String(hashSeed, value)
	if hash == p.previous {
		p.repeats++
	}
	p.previous = hash
	if len(p.states) <= fewStates && !slices.Contains(p.states, hash) {
		p.states = append(p.states, hash)
	}
}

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
	intervals := slices.Sorted(slices.Values(p.intervals.kept))
	if len(intervals) < fewest {
		return Undecided
	}
	short := intervals[len(intervals)/4]
	usual := Time(intervals[len(intervals)/2])
	long := intervals[(len(intervals)-1)*3/4]

	// A recorder writes the present value again when it reconnects, so a few repeats prove nothing.
	if p.repeats*4 < p.Count {
		// A switch on a timer is regular too. But a steady record with so few values would repeat them.
		if len(p.states) <= fewStates && usual > 5*Second {
			return OnChange
		}
		// A flow changes at each reading while its pump runs, and then not at all for hours.
		if p.restsOften(Time(long)) {
			return OnChange
		}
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

// restsOften reports whether pauses of many times that interval recur, and take up most of the time.
func (p *Pace) restsOften(interval Time) bool {
	const factor, recurring = 6, 3
	pauses, total := p.longerThan(max(factor*interval, Second)), Time(0)
	for _, pause := range pauses {
		total += pause.Length()
	}
	return len(pauses) >= recurring && total > p.Covered.Length()/2
}
