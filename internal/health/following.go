package health

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// Without counters, records that no expectation names are followed only up to these numbers: any
// record while each can have a subscription of its own, and sources and inbound links further.
const (
	maxFollowed            = 24
	maxEntryPointsFollowed = 200
)

// KeysToFollow returns the records whose values the Judge should be given. They are those that an
// expectation needs and, where no counter can stand in, those that can be followed at no risk.
func (j *Judge) KeysToFollow() (keys []string) {
	// A silence is reported where the values stop, so the inputs of a record with an "every" are needed too.
	// Counters serve for that on a running instance. A recording has few listings, and its values cost nothing.
	var awaited []aimx.Record
	for _, r := range j.records {
		if r.isRelevant && r.hasEvery() && (!r.hasCounters() || j.structure.Traits.Recorded) {
			awaited = append(awaited, r.entry)
		}
	}
	isNeeded := map[*recordEvidence]bool{}
	for _, r := range j.withInputs(awaited) {
		isNeeded[r] = r.rules != nil || !j.hasFewReaderSlots()
	}

	var entryPoints, others []string
	for _, r := range j.records {
		if !r.isRelevant {
			continue
		}
		if isNeeded[r] || r.needsValues() {
			keys = append(keys, r.key)
			continue
		}
		if !j.isWorthFollowing(r) {
			continue
		}
		if r.isEntryPoint() || j.isLearning() && r.inputKeys != nil {
			entryPoints = append(entryPoints, r.key)
		} else if j.isLearning() || r.isWrittenByApplication() {
			others = append(others, r.key)
		}
	}
	limit := maxFollowed
	if j.isLearning() {
		limit = maxEntryPointsFollowed
	}
	keys = append(keys, entryPoints[:min(len(entryPoints), maxEntryPointsFollowed)]...)
	room := max(limit-len(keys), 0)
	return append(keys, others[:min(len(others), room)]...)
}

// isWorthFollowing reports whether following a record that no expectation needs is harmless, and shows something.
func (j *Judge) isWorthFollowing(r *recordEvidence) bool {
	mayBeMailbox := r.entry.Buffer != aimx.Ring && r.entry.Buffer != aimx.SingleLatest
	if mayBeMailbox && !j.structure.Traits.Recorded || r.isQuiet() {
		return false
	}
	return j.isLearning() || !r.hasCounters() && !j.hasFewReaderSlots()
}

// hasFewReaderSlots reports whether following a record would take one of a board's few reader slots.
func (j *Judge) hasFewReaderSlots() bool {
	return j.structure.Traits.Board && !j.structure.Traits.Recorded
}

// SetCoverage tells the Judge which records are being followed at a time.
func (j *Judge) SetCoverage(coverage aimx.Coverage, at time.Time) {
	for _, key := range coverage.Keys {
		r := j.byKey[key]
		if r == nil {
			continue
		}
		if !r.isFollowed && !r.hasCounters() && !r.hasLastUpdate() {
			r.state.skipTo(at) // its silence is known only from now on
		}
		if !r.isFollowed && j.continuous {
			r.resumeAt(at)
		}
		r.isFollowed = true
		r.doubt = coverage.Doubts[key]
		if j.structure.Traits.Topics {
			r.doubt = cmp.Or(r.doubt, "a WebSocket has only what the application links to it under that name")
		}
	}
	for _, key := range coverage.Polled {
		if r := j.byKey[key]; r != nil {
			r.doubt = "it is polled, which does not show a repeated value; name it in the endpoint with ?rings=KEY or ?latest=KEY"
		}
	}
	for key, cause := range coverage.Skipped {
		if r := j.byKey[key]; r != nil {
			r.isFollowed = false
			r.whyUnfollowed = fault.Full(cause)
		}
	}
}

// whyUnseen says why the Judge cannot tell what a record gives.
func (j *Judge) whyUnseen(r *recordEvidence) string {
	buffer := r.entry.Buffer
	switch {
	case j.options.ListingOnly:
		return "a quick look reads no value"
	case j.structure.Traits.Recorded && !r.isFollowed:
		return cmp.Or(r.whyUnfollowed, "its values were not recorded")
	case buffer == aimx.Mailbox:
		return "following a mailbox would take its messages"
	case buffer != aimx.Ring && buffer != aimx.SingleLatest && !r.isFollowed && r.whyUnfollowed == "":
		return "its buffer is of an unknown kind, and may be a mailbox"
	case j.hasFewReaderSlots() && r.rules == nil:
		return "a board's record is followed only if an expectation names it"
	}
	return cmp.Or(r.whyUnfollowed, r.doubt, "it was not followed; name it in "+expect.Path)
}

// RingsToPeek returns the followed rings whose last value an expectation needs. A ring's subscription starts
// with the next value, which may be long in coming.
func (j *Judge) RingsToPeek() (keys []string) {
	for _, r := range j.records {
		if r.isFollowed && r.entry.Buffer == aimx.Ring && r.needsValues() {
			keys = append(keys, r.key)
		}
	}
	return keys
}

// AddHeldValue takes the value that a record held when it began to be followed, which is no sign of life.
func (j *Judge) AddHeldValue(key string, value json.RawMessage, at time.Time) {
	r := j.byKey[key]
	if r == nil {
		return
	}
	held := digest(string(value))
	isOnlyClue := !r.hasCounters() && !r.hasLastUpdate()
	if isOnlyClue && r.state.Digest != 0 && r.state.Digest != held {
		// It is another value than the last observation saw, so values came in between.
		r.changedSinceEarlier = true
		r.state.Heard = r.lastObserved
	}
	r.state.Digest = held
	r.awaitsHeldValue = false
	if j.continuous {
		r.gapEnd = timespec.Later(r.gapEnd, at)
	}
	j.inspect(r, value, at, r.changedSinceEarlier)
}

// A held value comes at once. If none has for this long, the record was empty, and its first value is new.
const heldValueDelay = 2 * time.Second

func (j *Judge) addValue(r *recordEvidence, event sample.Event) {
	r.isFollowed = true
	if r.awaitsHeldValue && (!j.continuous || event.At.Sub(r.gapEnd) <= heldValueDelay) {
		j.AddHeldValue(r.key, event.Data, event.At)
		return
	}
	r.awaitsHeldValue = false
	pause := event.At.Sub(timespec.Later(r.lastValueAt, j.first.Got))
	if j.continuous {
		j.addToRhythm(r, event)
	} else if !r.lastValueAt.IsZero() && r.seesEveryValue() && !j.lostAny {
		r.longestPause = max(r.longestPause, event.At.Sub(r.silentSince()))
	}
	if r.entry.Buffer != aimx.Ring {
		r.state.Digest = digest(string(event.Data))
	}
	r.arrived++
	r.newValues++
	r.lastValueAt = event.At
	if j.isLearning() {
		r.summary.Gap = max(r.summary.Gap, pause)
		inSecondHalf := event.At.Sub(j.first.Got) > j.options.LearnFor/2
		r.summary.Add(gjson.ParseBytes(event.Data), event.At, inSecondHalf)
	}
	j.inspect(r, event.Data, event.At, true)
}

// addGap takes a time in which values of one record are missing.
func (j *Judge) addGap(r *recordEvidence, gap sample.Gap) {
	r.gapEnd = timespec.Later(r.gapEnd, gap.To)
	if gap.Cause == sample.Missed {
		r.lost += max(gap.Lost, 1)
		return
	}
	j.loseTrackOf(r, gap)
	if !gap.IsOpen() && j.continuous {
		r.resumeAt(gap.To)
	}
	r.whyUnfollowed = gap.Reason
	r.isFollowed = !gap.IsOpen()
	r.hadGap = true
}

// endUnknown stands for the end of a gap that is still open.
var endUnknown = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// loseTrackOf takes a time in which a record's value is unknown. If gaps overlap, the value outlasts them only if each keeps it.
func (j *Judge) loseTrackOf(r *recordEvidence, gap sample.Gap) {
	for _, c := range r.conditions {
		j.forgetPendingFault(r, c, gap.From)
	}
	hasValueToKeep := r.hasKnownValue || !r.holdsAgainAt.IsZero()
	r.holdsAgainAt = time.Time{}
	if hasValueToKeep && gap.KeepsValues {
		r.holdsAgainAt = cmp.Or(gap.To, endUnknown)
	}
	r.hasKnownValue = false
	j.setInJoints(r, gap.From)
}

// holdAgainIfDue puts the value from before a gap in force again. After a hang, a setting is not sent a second time.
func (j *Judge) holdAgainIfDue(r *recordEvidence, now time.Time) {
	if hasCome(r.holdsAgainAt, now) {
		r.holdsAgainAt = time.Time{}
		r.hasKnownValue = true
		j.applyRules(r, now, false)
	}
}

func (j *Judge) forgetLosses() {
	j.lostAny = false
	for _, r := range j.records {
		r.lost = 0
	}
}
