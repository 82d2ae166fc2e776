package analysis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"aimpipe/pipeline"
)

type verdict struct {
	Status    string            `json:"status" enum:"ok,warning,critical,unknown"`
	Findings  []finding         `json:"findings" doc:"Worst first."`
	Unchecked []string          `json:"unchecked,omitempty" doc:"What could not be judged, and how to make it possible."`
	Records   []json.RawMessage `json:"records,omitempty" doc:"With counters, the last listing as the instance gave it."`
}

type finding struct {
	Severity  string `json:"severity" enum:"info,warning,critical"`
	Kind      string `json:"kind" enum:"stopped_source,stalled_consumer,slow_consumer,ring_filling,burst_overflow,silent_transform,silent_record,bad_value,frozen_value,missing_record,quiet_source,quiet_transform,skipping,remote_reader,old_drops,unread_mailbox,never_written,steady_signal"`
	RecordKey string `json:"record_key" doc:"For several records, the first that the message names."`
	Message   string `json:"message"`

	// weight orders the findings of one severity: the values a second that the fault affects.
	weight float64
	// shown is whether it concerns a wanted record: its own, or one of those that it affects.
	shown bool
	// inferred is set if only a feed's own past speaks against its silence.
	inferred bool
}

func newFinding(severity, kind, key string, weight float64, format string, args ...any) *finding {
	return &finding{Severity: severity, Kind: kind, RecordKey: key, Message: fmt.Sprintf(format, args...), weight: weight}
}

// raise makes the finding at least that severe.
func (f *finding) raise(severity string) { f.Severity = min(f.Severity, severity) }

// The severities of a fault. The worse sorts first.
const (
	critical = "critical"
	warning  = "warning"
)

// patient is how long a thorough look goes on for what no expectation's time sets.
const patient = 10 * time.Second

// remark is a kind of info finding. All the records that it applies to share one message.
type remark struct{ kind, format string }

var (
	quietSource    = &remark{"quiet_source", "stopped, or started late: %s; a longer diagnose tells which"}
	quietTransform = &remark{"quiet_transform", "gave nothing for new input, as a filter may: %s"}
	skipping       = &remark{"skipping", "a consumer skips values, as single_latest allows: %s"}
	remoteReader   = &remark{"remote_reader", "a backlog or drops that no stage accounts for, as a remote reader leaves: %s"}
	oldDrops       = &remark{"old_drops", "dropped values earlier, and none now: %s"}
	unreadMailbox  = &remark{"unread_mailbox", "a message waits, with no tap to take it: %s"}
	neverWritten   = &remark{"never_written", "no value counted yet: %s"}
	steadySignal   = &remark{"steady_signal", "a gauge that used to vary stands still, as a frozen sensor's does: %s"}

	remarks = []*remark{quietSource, quietTransform, skipping, remoteReader, oldDrops, unreadMailbox, neverWritten, steadySignal}
)

// The questions that a longer look would settle.
const (
	sourceTooSlow   = "whether %s stopped"
	consumerTooSlow = "whether a consumer of %s stalled"
)

type mention struct{ key, detail string }

func (m mention) String() string {
	if m.detail == "" {
		return m.key
	}
	return m.key + " (" + m.detail + ")"
}

// question is something about one record that could not be judged.
type question struct {
	mention
	// format has a %s for the records, which share one line if they share it. With no format the question is not shown.
	format string
	// needed is the length of a look that would settle it, and more how much longer a thorough one goes on for it.
	needed, more time.Duration
	// decisive is set if the status cannot be ok without the answer.
	decisive bool
}

// report gathers what the checks find in a look.
type report struct {
	*look
	*window
	faults    []*finding
	mentions  map[*remark][]mention
	questions []*question
	// limits is what went unjudged in the whole instance, and unsure whether that keeps it from being ok.
	limits []string
	unsure bool
	// confirm is how much longer a thorough look goes on to be sure of a fault.
	confirm time.Duration
	// explained holds the records whose silence a fault accounts for, and causes the fault that stands for all else of a record.
	explained map[string]bool
	causes    map[string]*finding
	// The findings about links wait for their advice, which depends on the other links.
	stalledLinks, silentLinks []*finding
}

// fault adds a finding, and the records that it affects.
func (r *report) fault(f *finding, affected []string) {
	wanted := func(key string) bool { return r.byKey[key] != nil && r.byKey[key].wanted }
	for _, key := range affected {
		r.explained[key] = true
	}
	f.shown = f.shown || wanted(f.RecordKey) || slices.ContainsFunc(affected, wanted)
	r.faults = append(r.faults, f)
}

// cause adds a fault after which nothing more is said of the records that it affects.
func (r *report) cause(f *finding, affected []string) {
	r.fault(f, affected)
	for _, key := range affected {
		r.causes[key] = cmp.Or(r.causes[key], f)
	}
}

func (r *report) remark(kind *remark, key, detail string) {
	if r.byKey[key].wanted {
		r.mentions[kind] = append(r.mentions[kind], mention{key, detail})
	}
}

func (r *report) cannot(key, format string) *question {
	q := &question{mention: mention{key: key}, format: format}
	if r.byKey[key].wanted {
		r.questions = append(r.questions, q)
	}
	return q
}

// needs adds a question that a look of that length would settle.
func (r *report) needs(key, format string, length time.Duration) *question {
	q := r.cannot(key, format)
	q.needed = length
	if length <= patient {
		q.more = length - r.atLeast
	}
	return q
}

// open returns the questions that no fault has made idle.
func (r *report) open() []*question {
	return slices.DeleteFunc(slices.Clone(r.questions), func(q *question) bool { return r.causes[q.key] != nil && q.format != consumerTooSlow })
}

// further is how much longer a thorough look should go on.
func (r *report) further() (more time.Duration) {
	const leastStep = 200 * time.Millisecond
	more = r.confirm
	for _, q := range r.open() {
		more = max(more, q.more)
	}
	if more == 0 {
		return 0
	}
	return max(more, leastStep)
}

func (r *report) verdict() verdict {
	v := verdict{Status: "ok", Findings: []finding{}, Unchecked: append(r.limits, r.unchecked()...)}
	for _, f := range r.faults {
		if f.shown {
			v.Findings = append(v.Findings, *f)
		}
	}
	slices.SortStableFunc(v.Findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(b.weight, a.weight))
	})
	if len(v.Findings) > 0 {
		v.Status = v.Findings[0].Severity
	} else if r.unsure || slices.ContainsFunc(r.open(), func(q *question) bool { return q.decisive }) {
		v.Status = "unknown"
	}
	for _, kind := range remarks {
		var names []string
		first := ""
		for _, m := range r.mentions[kind] {
			if !r.explained[m.key] || kind != neverWritten && kind != quietTransform && kind != steadySignal {
				names, first = append(names, m.String()), cmp.Or(first, m.key)
			}
		}
		if names != nil {
			v.Findings = append(v.Findings, *newFinding("info", kind.kind, first, 0, kind.format, pipeline.Join(names, namesShown)))
		}
	}
	return v
}

// unchecked words the open questions, a line for each kind.
func (r *report) unchecked() (lines []string) {
	var formats []string
	names, needed, seen := map[string][]string{}, map[string]time.Duration{}, map[[2]string]bool{}
	open := r.open()
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(open, func(a, b *question) int { return rank[a.decisive] - rank[b.decisive] }) // what makes it unknown is never cut
	for _, q := range open {
		needed[q.format] = max(needed[q.format], q.needed)
		if q.format == "" || seen[[2]string{q.format, q.String()}] {
			continue
		}
		seen[[2]string{q.format, q.String()}] = true
		if names[q.format] == nil {
			formats = append(formats, q.format)
		}
		names[q.format] = append(names[q.format], q.String())
	}
	for _, format := range formats {
		line := strings.Replace(format, "%s", pipeline.Join(names[format], namesShown), 1)
		if needed[format] > 0 {
			line += fmt.Sprintf(": needs seconds:%.0f", math.Ceil(needed[format].Seconds()))
		}
		lines = append(lines, line)
	}
	const mostLines = 12
	if len(lines) > mostLines {
		lines = append(lines[:mostLines], fmt.Sprintf("and %d more", len(lines)-mostLines))
	}
	return lines
}

// starving words the records that get nothing, as the end of a clause.
func starving(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return ", which starves " + pipeline.Join(keys, namesShown)
}

// rate keeps two digits of a small number and all of a large one.
func rate(perSecond float64) string {
	if perSecond < 10 {
		return strconv.FormatFloat(perSecond, 'g', 2, 64) + "/s"
	}
	return strconv.FormatFloat(perSecond, 'f', 0, 64) + "/s"
}

// short rounds to two digits.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit).String()
}
