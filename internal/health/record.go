package health

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/timespec"
)

// recordEvidence is the evidence about one record.
type recordEvidence struct {
	key string
	// entry is its entry in the latest listing.
	entry aimx.Record
	node  aimx.Node
	// origin is the kind of its producer: source, link, transform, transform_join or passive. It is empty if that is unknown.
	origin    string
	inputKeys []string
	rules     expect.Rules
	// isWanted is whether the record is asked about. isRelevant also holds upstream of those.
	isWanted, isRelevant bool

	state *RecordState
	// lastObserved is when an earlier observation last saw it, and changedSinceEarlier whether values have come since.
	lastObserved        time.Time
	changedSinceEarlier bool

	// newValues counts the values of this observation, and longestPause is the longest that it certainly went without one.
	newValues    uint64
	longestPause time.Duration

	isFollowed bool
	// whyUnfollowed says why its values cannot be read. doubt says why getting none of them proves nothing.
	whyUnfollowed, doubt string
	// awaitsHeldValue is set until a single_latest has given the value that it held before it was followed.
	awaitsHeldValue bool
	// arrived counts the values that were followed since the latest listing, and lost those that were missed.
	arrived, lost uint64
	// value is the last that was read, held or new, at the time valueAt. lastValueAt is the time of the last new one.
	value                json.RawMessage
	valueAt, lastValueAt time.Time
	// hasKnownValue is unset from the start of a gap, in which value may have been replaced, until the next is read.
	hasKnownValue bool
	// holdsAgainAt is the end of a gap after which value is known again without a next one, or zero.
	holdsAgainAt time.Time
	// gapEnd is the end of the last time in which values may have come unseen. No silence is counted before it.
	gapEnd time.Time
	// hadGap is set if it could not be followed for a part of the observation.
	hadGap bool

	// conditions has one entry for each holds that is reported on this record.
	conditions []*condition
	varies     []*variesField
	// valuesJudged counts the values and gauges that were held to its expectations.
	valuesJudged uint64
	// fieldChanged has the fields of varies that were seen in this observation, and whether they changed in it.
	fieldChanged map[string]bool

	// summary is kept only for learning.
	summary *expect.Summary
	// The rest is kept only under a Timeline.
	rhythm rhythm
	// earlierRests is how many of the rhythm's rests lie before the evidence of a Backtest.
	earlierRests int
	// previous is the last value that differed from the latest, which replaced it at changedAt.
	previous  json.RawMessage
	changedAt time.Time
	// isAwaited is set if the next value may end an open fault.
	isAwaited bool
}

// describe takes the record's entry in a first listing, and its place in the graph.
func (r *recordEvidence) describe(entry aimx.Record, graph *aimx.Graph) {
	r.entry = entry
	node, isInGraph := graph.Node(r.key)
	if !isInGraph {
		node = nodeFromEntry(entry)
	}
	r.node = node
	r.origin = node.Origin.Kind()
	r.inputKeys = node.Inputs()
}

// nodeFromEntry stands in for the graph with what a listing shows: an inbound link, and the stages that are timed.
func nodeFromEntry(entry aimx.Record) aimx.Node {
	var node aimx.Node
	if entry.Origin.Kind() == "link" {
		node.Origin = entry.Origin
	}
	for _, stage := range entry.Stages() {
		switch stage.Type {
		case "tap":
			node.Taps++
		case "source":
			node.Origin.RawMessage = json.RawMessage(`"source"`)
		}
	}
	return node
}

// keepAcrossRestart takes over what an earlier run of the instance still says about this one. Its
// counts do not connect, but the record has the same pace, and a bad or frozen value has not been mended.
func (r *recordEvidence) keepAcrossRestart(was *RecordState, clockWentBack bool) {
	if was == nil {
		return
	}
	r.state.Pace = was.Pace
	if !clockWentBack {
		r.state.Digest = was.Digest
		r.state.Fields = was.Fields
		r.state.Conditions = was.Conditions
	}
}

// resumeAt takes the end of a time in which the record was not followed.
func (r *recordEvidence) resumeAt(at time.Time) {
	r.gapEnd = timespec.Later(r.gapEnd, at)
	r.awaitsHeldValue = r.entry.Buffer != aimx.Ring
}

func (r *recordEvidence) hasCounters() bool { return r.entry.Counters != nil }

// hasLastUpdate reports whether a listing has the time of its last value, as on AimX 1.0.
func (r *recordEvidence) hasLastUpdate() bool { return !r.entry.Created.IsZero() }

// lifetime is the time from its start to its last value, or 0 if a listing does not tell.
func (r *recordEvidence) lifetime() time.Duration {
	if !r.hasLastUpdate() {
		return 0
	}
	return max(r.entry.LastUpdate.Sub(r.entry.Created), 0)
}

// seesEveryValue reports whether each of its values arrives as an event, so that a pause between events is its own.
func (r *recordEvidence) seesEveryValue() bool { return r.isFollowed && r.doubt == "" }

// canDetectSilence reports whether the evidence can show that the record gave nothing.
func (r *recordEvidence) canDetectSilence() bool {
	return r.hasCounters() || r.hasLastUpdate() || r.seesEveryValue()
}

// silentSince is the time from which the record is known to have given nothing.
func (r *recordEvidence) silentSince() time.Time {
	byEvents := timespec.Later(r.lastValueAt, r.gapEnd)
	if r.seesEveryValue() && !byEvents.IsZero() {
		return byEvents
	}
	return timespec.Later(r.state.SilentSince, r.gapEnd)
}

// silence is how long the record is known to have given nothing. Counters tell that only up to the latest listing.
func (r *recordEvidence) silence(now time.Time) time.Duration {
	if !r.seesEveryValue() {
		now = r.state.Seen
	}
	return max(now.Sub(r.silentSince()), 0)
}

func (r *recordEvidence) longestSilence(now time.Time) time.Duration {
	return max(r.longestPause, r.silence(now))
}

// listedValues returns how many values came at least since rememberCounts, if a listing tells.
func (r *recordEvidence) listedValues() (values uint64, isListed bool) {
	switch {
	case r.hasCounters():
		return r.entry.Counters.Produced - r.state.Produced, true
	case !r.hasLastUpdate():
		return 0, false
	case r.entry.LastUpdate.Sub(r.state.LastUpdate).Abs() <= time.Microsecond: // a state file may have it rounded
		return 0, true
	}
	return 1, true
}

func (r *recordEvidence) rememberCounts() {
	if r.hasCounters() {
		r.state.Produced = r.entry.Counters.Produced
	}
	r.state.LastUpdate = r.entry.LastUpdate
}

// isEntryPoint reports whether values enter the instance here.
func (r *recordEvidence) isEntryPoint() bool { return r.origin == "source" || r.origin == "link" }

// isWrittenByApplication reports whether only the application's own code can be giving it values.
func (r *recordEvidence) isWrittenByApplication() bool {
	return r.origin == "passive" && !r.entry.Writable
}

// address and protocol are those of its inbound link.
func (r *recordEvidence) address() string  { return r.node.Origin.Field("address") }
func (r *recordEvidence) protocol() string { return r.node.Origin.Field("protocol") }

func (r *recordEvidence) isQuiet() bool {
	return slices.ContainsFunc(r.rules, func(rule *expect.Rule) bool { return rule.Quiet })
}

func (r *recordEvidence) hasEvery() bool {
	return slices.ContainsFunc(r.rules, func(rule *expect.Rule) bool { return rule.Every > 0 })
}

// allowedSilence is the longest that it may go without a value, by its every or else by its pace.
func (r *recordEvidence) allowedSilence() (allowed time.Duration) {
	for _, rule := range r.rules {
		if rule.Every > 0 && (allowed == 0 || rule.Every < allowed) {
			allowed = rule.Every
		}
	}
	return cmp.Or(allowed, r.rhythm.maxSilence(), confirmedSilence)
}

// needsValues reports whether an expectation is about what its values hold, and not only when they come.
func (r *recordEvidence) needsValues() bool { return r.conditions != nil || r.varies != nil }
