// Package health judges an instance: whether its producers and consumers keep up, and whether its
// values meet the expectations.
//
// A [Judge] takes listings and events, and gives a [Report]. A [Timeline] runs a Judge for days, and
// gives the beginnings and ends of its findings. Neither does any I/O or reads a clock, so a running
// instance and a recording of it are judged alike. Package check feeds them.
//
// judge.go and record.go take the evidence in. assess.go starts the checks, which are in a file for each
// thing that can go wrong, such as consumers.go, silence.go and values.go. What a check cannot decide
// yet becomes an open question (questions.go), for which a thorough observation goes on.
// The files timeline*.go have the Timeline, and backtest.go runs one over the past.
package health

import (
	"errors"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// ErrInterrupted says that the evidence before and after some moment cannot be compared.
var ErrInterrupted = errors.New("the instance restarted or its counters were reset between the samples")

// Options say what a Judge is to judge.
type Options struct {
	Rules expect.Rules
	// Filter, if set, picks the records that are asked about. A fault upstream of one is reported too.
	Filter func([]aimx.Record) []aimx.Record
	// Earlier is what earlier observations have shown. The Judge changes it.
	Earlier State
	// EarlierListing, if it is of the same run, starts the window in which the counters are compared.
	EarlierListing Listing
	// IsOneLook says that the evidence spans minutes at most. That is too short to learn which machines rest, so any stop is a fault.
	IsOneLook bool
	// IsContinued says that a later Backtest will go on from this one's end.
	IsContinued bool
	// ListingOnly says that no value will be read, and that the first listing is the only one.
	ListingOnly bool
	// LearnFor, if set, makes the Judge sum up an observation of that length for [Judge.Learnt].
	LearnFor time.Duration
}

// Structure is what does not change while an instance runs.
type Structure struct {
	Traits aimx.Traits
	// Graph is nil if the endpoint gives none.
	Graph *aimx.Graph
	// NoCounters says why the listings lack the counters that the application may have.
	NoCounters string
}

// Judge holds the evidence about one instance. It is not safe for concurrent use.
type Judge struct {
	options   Options
	structure Structure
	// continuous is set under a Timeline. The Judge then says what is wrong now, and not what has been
	// wrong at some time since the first listing.
	continuous bool
	// goesOn is set while a Timeline will get more evidence. What only takes time is then no open question.
	goesOn bool

	first, latest Listing
	// window compares the latest listing with windowStart.
	windowStart Listing
	window      *counterWindow
	// records has inputs before what is derived from them.
	records []*recordEvidence
	byKey   map[string]*recordEvidence
	joints  []*jointCondition

	// interrupted is set once the instance has been away, and lostAny once values of an unknown record were missed.
	interrupted, lostAny bool
	// verdictChanged is set when a value has begun or ended a fault. A Timeline resets it.
	verdictChanged bool
	// clockOffset is how far the instance's clock is behind ours.
	clockOffset time.Duration
}

// NewJudge starts an observation with its first listing.
func NewJudge(options Options, structure Structure, first Listing) *Judge {
	j := &Judge{options: options}
	j.begin(structure, first, options.Earlier)
	return j
}

// begin starts from a listing that cannot be compared with the one before it.
func (j *Judge) begin(structure Structure, first Listing, earlier State) {
	if structure.Graph == nil {
		structure.Graph = &aimx.Graph{}
	}
	first = first.withStages()
	j.evaluateJoints()
	j.structure = structure
	j.first, j.latest = first, first
	j.interrupted = false
	j.arrangeRecords(first.Records)
	j.arrangeJoints()
	j.resumeFrom(earlier)
	j.windowStart = first
	last := j.options.EarlierListing.withStages()
	if last.Records != nil && last.Asked.Before(first.Asked) && first.continues(last) {
		j.windowStart = last
	}
	j.window = j.newWindow(j.windowStart, first)
}

// arrangeRecords makes a record of each entry. One that the Judge had before keeps what its values have shown.
func (j *Judge) arrangeRecords(entries []aimx.Record) {
	known := j.byKey
	j.byKey = make(map[string]*recordEvidence, len(entries))
	for _, entry := range entries {
		r := known[entry.Key]
		if r == nil {
			r = &recordEvidence{key: entry.Key, entry: entry, awaitsHeldValue: entry.Buffer != aimx.Ring}
			r.setRules(j.options.Rules)
			if j.continuous {
				r.resumeAt(j.first.Asked) // a silence while nobody watched may have been a hang of the whole instance
			}
		}
		r.describe(entry, j.structure.Graph)
		if j.isLearning() && r.summary == nil {
			r.summary = &expect.Summary{Key: r.key, Origin: r.origin}
		}
		j.byKey[r.key] = r
	}
	j.records = j.withInputs(entries)
	wanted := j.filter(entries)
	for _, entry := range wanted {
		j.byKey[entry.Key].isWanted = true
	}
	for _, r := range j.withInputs(wanted) {
		r.isRelevant = true
	}
}

func (j *Judge) filter(entries []aimx.Record) []aimx.Record {
	if j.options.Filter == nil {
		return entries
	}
	return j.options.Filter(entries)
}

func (j *Judge) isLearning() bool { return j.options.LearnFor > 0 }

// withInputs returns the records of the entries and all those upstream, each after its inputs.
func (j *Judge) withInputs(entries []aimx.Record) (ordered []*recordEvidence) {
	visited := map[*recordEvidence]bool{}
	var visit func(*recordEvidence)
	visit = func(r *recordEvidence) {
		if visited[r] {
			return
		}
		visited[r] = true
		for _, input := range j.inputsOf(r) {
			visit(input)
		}
		ordered = append(ordered, r)
	}
	for _, entry := range entries {
		visit(j.byKey[entry.Key])
	}
	return ordered
}

func (j *Judge) inputsOf(r *recordEvidence) (inputs []*recordEvidence) {
	for _, key := range r.inputKeys {
		if input := j.byKey[key]; input != nil {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// resumeFrom connects the first listing with what earlier observations have shown.
func (j *Judge) resumeFrom(earlier State) {
	first := j.first
	countFell := func(r *recordEvidence) bool {
		was := earlier.Records[r.key]
		return was != nil && r.hasCounters() && r.entry.Counters.Produced < was.Produced
	}
	clockWentBack := earlier.Seen.After(first.Asked)
	isSameRun := !clockWentBack && earlier.HasCounters == first.hasCounters() && !slices.ContainsFunc(j.records, countFell)
	for _, r := range j.records {
		was := earlier.Records[r.key]
		if was != nil && isSameRun {
			r.state = was
			j.catchUp(r)
		} else {
			r.state = &RecordState{Seen: first.Got, SilentSince: first.Got}
			r.keepAcrossRestart(was, clockWentBack)
		}
		if j.options.ListingOnly {
			j.dateByLastUpdate(r, first)
		}
		r.rememberCounts()
		r.forgetOtherConditions()
		j.readGauges(r, first.Asked)
	}
}

// catchUp takes the values that came between the last observation and the first listing.
func (j *Judge) catchUp(r *recordEvidence) {
	values, isListed := r.listedValues()
	if !isListed {
		r.lastObserved = r.state.Seen
		r.state.skipTo(j.first.Got)
		return
	}
	r.changedSinceEarlier = values > 0
	if j.options.ListingOnly {
		r.newValues = values
	}
	if r.hasCounters() || values == 0 || j.options.ListingOnly {
		r.state.observe(j.first.Asked, values, r.state.Seen, j.first.Got)
	} else {
		r.state.skipTo(j.first.Got) // AimX 1.0 has given only the time of the last value, which would spoil the pace
	}
}

// ListingsShowValues reports whether a later listing can show that values came. If not, one may
// repeat the records of the first, and serves only to say that the instance still answers.
func (j *Judge) ListingsShowValues() bool {
	return slices.ContainsFunc(j.records, func(r *recordEvidence) bool { return r.hasCounters() || r.hasLastUpdate() })
}

// AddListing takes the next listing, after the events that came before it. It fails with [ErrInterrupted],
// and changes nothing, if the instance has been away or its counters have started again.
func (j *Judge) AddListing(next Listing) error {
	next = next.withStages()
	if j.interrupted || !next.continues(j.latest) {
		return ErrInterrupted
	}
	j.estimateClockOffset(next)
	for _, entry := range next.Records {
		r := j.byKey[entry.Key]
		r.entry = entry
		j.countValues(r, next)
		j.readGauges(r, next.Asked)
	}
	if j.continuous {
		j.windowStart = j.latest
	}
	j.window = j.newWindow(j.windowStart, next)
	j.latest = next
	for _, f := range j.window.flows {
		// A source's own timings tell more of its rests. Only AimX 1.0 dates a record's start.
		if r := f.record; j.continuous && f.produced > 0 && r.origin != "source" {
			r.rhythm.addCount(f.total.Produced, max(j.window.uptime, r.lifetime()))
		}
	}
	return nil
}

// countValues works out how many values a record gave between the latest listing and the next, and when.
func (j *Judge) countValues(r *recordEvidence, next Listing) {
	values, isListed := r.listedValues()
	earliest, latest := r.state.Seen, next.Got
	if r.isFollowed && !r.hasCounters() && (r.arrived > 0 || !isListed) {
		values = r.arrived
		earliest, latest = r.lastValueAt, r.lastValueAt
	}
	if j.isLearning() && !r.isFollowed {
		r.summary.Gap = max(r.summary.Gap, next.Got.Sub(timespec.Later(r.state.Heard, j.first.Asked)))
	}
	if isListed || r.isFollowed && (values > 0 || r.doubt == "") {
		r.state.observe(next.Asked, values, earliest, latest)
	} else {
		r.state.skipTo(next.Got)
	}
	j.dateByLastUpdate(r, next)
	r.rememberCounts()
	r.newValues += values - min(values, r.arrived) // those that arrived are counted already
	r.arrived = 0
	if j.continuous {
		return
	}
	r.awaitsHeldValue = false // it would have come by now
	r.longestPause = max(r.longestPause, r.state.silence())
	if r.hasCounters() {
		// However the values were spaced, one pause was at least this long.
		r.longestPause = max(r.longestPause, next.Asked.Sub(j.latest.Got)/time.Duration(values+1))
	}
}

// estimateClockOffset notices an instance whose clock is not ours, as behind a forwarded socket.
// A value that came between two listings must bear a time between them.
func (j *Judge) estimateClockOffset(next Listing) {
	var newest time.Time
	for _, entry := range next.Records {
		if !entry.LastUpdate.Equal(j.byKey[entry.Key].state.LastUpdate) {
			newest = timespec.Later(newest, entry.LastUpdate)
		}
	}
	if newest.IsZero() {
		return
	}
	if newest.Before(j.latest.Asked.Add(-time.Second)) || newest.After(next.Got.Add(time.Second)) {
		j.clockOffset = j.latest.Asked.Sub(newest)
	}
}

// dateByLastUpdate replaces the bounds on the time of the last value by that time, which AimX 1.0 gives.
func (j *Judge) dateByLastUpdate(r *recordEvidence, listing Listing) {
	if !r.hasLastUpdate() {
		return
	}
	since := timespec.Later(r.entry.LastUpdate, r.entry.Created).Add(j.clockOffset)
	if since.After(listing.Got) {
		since = listing.Got
	}
	r.state.SilentSince = since
	if !r.entry.LastUpdate.IsZero() {
		r.state.Heard = since
	}
}

// AddEvent takes a sample or a gap. Events must come oldest first.
func (j *Judge) AddEvent(event sample.Event) {
	j.evaluateJointsBefore(event.At)
	r := j.byKey[event.Key]
	switch {
	case event.Gap != nil && event.Key == "" && event.Gap.Cause == sample.Missed:
		j.lostAny = true
	case event.Gap != nil && event.Key == "":
		j.interrupted = true
	case r != nil && event.Gap != nil:
		j.addGap(r, *event.Gap)
	case r != nil:
		j.addValue(r, event)
	}
}

// State returns what the next Judge should know. The Judge goes on changing it.
func (j *Judge) State() State {
	state := State{Seen: j.latest.Asked, HasCounters: j.latest.hasCounters(), Records: map[string]*RecordState{}}
	for _, r := range j.records {
		if r.canDetectSilence() || r.state.Pace.Values > 0 || r.state.Fields != nil || len(r.state.Conditions) > 0 {
			state.Records[r.key] = r.state
		}
	}
	return state
}
