// Package recording writes and reads an instance's past as MCAP files. docs/recording.md has the format.
//
// The mcap library encodes the records. Finding them is done here, since its readers stop at the
// first damage, and allocate what a file claims.
package recording

import (
	"encoding/json"
	"strings"
	"time"
)

// The metadata record of our files, and its members.
const (
	aboutName     = "aimpipe"
	aboutVersion  = "format"
	aboutEndpoint = "endpoint"
	aboutFolder   = "folder" // the id of the folder that the file was written in
	aboutMember   = "member" // the folder within that one, in a fleet's recording
	aboutStart    = "start"  // the first part of the file's name, which survives a renaming
	aboutAfter    = "after"  // why nothing was recorded before the file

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

// Gap is a time in which values are missing.
type Gap struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Key is empty for every record.
	Key string `json:"record_key,omitempty"`
	// Lost is 0 if the number is not known.
	Lost  uint64 `json:"lost,omitempty"`
	Cause string `json:"cause"`
	// Open is set if the gap had not ended at To.
	Open bool `json:"open,omitempty"`
	// BetweenFiles is set if nothing at all was recorded.
	BetweenFiles bool `json:"-"`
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
	span  // last is first while the file is open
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

func (s span) gap(cause string) Gap {
	return Gap{From: timeOf(s.first), To: timeOf(s.last), Cause: cause}
}
