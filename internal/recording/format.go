// Package recording writes and reads an instance's past as MCAP files. docs/recording.md has the format.
//
// To write, [Lock] a [Folder] and give each instance a [Writer]. To read, [Open] a [Recording].
//
// The mcap library encodes and parses MCAP's records. Finding them in a file is done here, since the
// library's readers stop at the first damage, and allocate whatever size a file claims.
package recording

import (
	"encoding/json"
	"math"
	"strings"
	"time"

	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// The metadata record of our files, and its members.
const (
	aboutName     = "aimpipe"
	aboutVersion  = "format"
	aboutHost     = "host"
	aboutEndpoint = "endpoint"
	aboutFolder   = "folder" // the id of the folder that the file was written in
	aboutMember   = "member" // the folder within that one, in a fleet's recording
	aboutStart    = "start"  // the first part of the file's name, which survives a renaming
	aboutAfter    = "after"  // why nothing was recorded before the file
	aboutLate     = "late"   // present if the values of that time came after it

	version = "1"
)

// topic names a channel. Ours are marked in their metadata, so no record's key can be taken for one.
type topic struct {
	name string
	own  bool
}

var (
	instanceTopic = topic{"aimpipe/instance", true}
	recordsTopic  = topic{"aimpipe/records", true}
	gapsTopic     = topic{"aimpipe/gaps", true}
	earlierTopic  = topic{"aimpipe/earlier", true}
	aliveTopic    = topic{"aimpipe/alive", true}
)

// beat is the longest time between two messages of a file, and between two that repeat an open gap.
const beat = 5 * time.Second

// Value is a record's value, and when it was received.
type Value struct {
	Key  string          `json:"record_key"`
	At   time.Time       `json:"at"`
	Data json.RawMessage `json:"value"`
}

// storedGap is a message of the gaps' channel. An outage is stored when it begins, again with every
// beat, and when it ends. Missed values are stored once.
type storedGap struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Key is empty for every record.
	Key string `json:"record_key,omitempty"`
	// Lost is 0 if the number is not known.
	Lost   uint64 `json:"lost,omitempty"`
	Reason string `json:"cause"`
	// Open is set if the outage had not ended at To.
	Open bool `json:"open,omitempty"`
	// Restarted is set if the instance started afresh at that time.
	Restarted bool `json:"restarted,omitempty"`
	// KeepsValues is set at the end of an outage that the subscriptions have outlasted.
	KeepsValues bool `json:"keeps_values,omitempty"`
}

// Instance is what stays the same while an instance runs, as AimX words it. A member that the
// instance could not give is nil.
type Instance struct {
	Hello json.RawMessage `json:"hello,omitempty"`
	Nodes json.RawMessage `json:"nodes,omitempty"`
	Edges json.RawMessage `json:"edges,omitempty"`
	Order json.RawMessage `json:"order,omitempty"`
	// Records is the list of records, unless it is Counted: it has counters, and is recorded again and again.
	Records json.RawMessage `json:"records,omitempty"`
	Counted bool            `json:"counted,omitempty"`
	Board   bool            `json:"board,omitempty"`
	// Recorded are the keys that are followed, Polled those of them whose values can be missed, and Skipped
	// those that were asked for and cannot be, with the reason.
	Recorded []string          `json:"recorded"`
	Polled   []string          `json:"polled,omitempty"`
	Skipped  map[string]string `json:"skipped,omitempty"`
}

// A file is called START_END.mcap, or START_open.mcap until it has been packed.
const (
	nameTime  = "20060102T150405.000Z"
	extension = ".mcap"
	openEnd   = "open"
)

func nameOf(nanos int64) string { return timeOf(nanos).Format(nameTime) }

func timeOf(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

// fileName is what the name of one of our files says.
type fileName struct {
	start string
	times span // last is first while the file is open
	open  bool
}

func parseName(name string) (parsed fileName, ok bool) {
	stem, isMCAP := strings.CutSuffix(name, extension)
	start, end, _ := strings.Cut(stem, "_")
	open := end == openEnd
	if open {
		end = start
	}
	first, firstErr := time.Parse(nameTime, start)
	last, lastErr := time.Parse(nameTime, end)
	if !isMCAP || firstErr != nil || lastErr != nil {
		return parsed, false
	}
	return fileName{start, span{first.UnixNano(), last.UnixNano()}, open}, true
}

// span is a time from first to last inclusive, in Unix nanoseconds.
type span struct{ first, last int64 }

// never is the span of no message, which any other replaces in join.
var never = span{1<<63 - 1, -1}

func (s span) isEmpty() bool { return s.last < s.first }

func (s span) join(other span) span { return span{min(s.first, other.first), max(s.last, other.last)} }

func (s span) overlaps(other span) bool { return max(s.first, other.first) <= min(s.last, other.last) }

func (s span) gap(cause sample.Cause, reason string) sample.Gap {
	return sample.Gap{From: timeOf(s.first), To: timeOf(s.last), Cause: cause, Reason: reason}
}

// spanOf returns the span between two times, where a zero time leaves that end open. It includes the
// whole of the last millisecond, since that is how results give a time.
func spanOf(from, to time.Time) span {
	s := span{max(0, nanos(from)), math.MaxInt64}
	if !to.IsZero() {
		s.last = nanos(to.Truncate(time.Millisecond).Add(time.Millisecond - 1))
	}
	return s
}

// widened returns the span with some more time at each end.
func (s span) widened(by time.Duration) span {
	return span{s.first - int64(by), min(s.last, math.MaxInt64-int64(by)) + int64(by)}
}

// nanos is like UnixNano, but keeps the order of times that are centuries away.
func nanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

func timeText(nanos int64) string { return timespec.Format(timeOf(nanos), nil) }
