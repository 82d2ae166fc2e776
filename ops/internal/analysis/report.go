package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type verdict struct {
	Status    string    `json:"status" enum:"ok,warning,critical,unknown"`
	Findings  []finding `json:"findings" doc:"Worst first."`
	Unchecked []string  `json:"unchecked,omitempty" doc:"What could not be judged, and how to make it possible."`
}

type finding struct {
	Severity  string `json:"severity" enum:"info,warning,critical"`
	Kind      string `json:"kind" enum:"stopped_source,stalled_consumer,slow_consumer,ring_filling,burst_overflow,silent_transform,quiet_source,quiet_transform,skipping,remote_reader,old_drops,unread_mailbox,never_written"`
	RecordKey string `json:"record_key" doc:"For info, the first of the records that the message names."`
	Message   string `json:"message"`

	// weight orders the findings of one severity: the values a second that the fault affects.
	weight float64
}

const (
	warning  = "warning"
	critical = "critical"
)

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

	remarks = []*remark{quietSource, quietTransform, skipping, remoteReader, oldDrops, unreadMailbox, neverWritten}
)

type mention struct{ key, detail string }

// report gathers what the checks find in a window.
type report struct {
	*window
	wanted   map[string]bool
	faults   []finding
	mentions map[*remark][]mention
	// explained holds the records whose silence a fault accounts for.
	explained map[string]bool
	// tooSlow are the records that the window is too short for, and needed would do for all of them.
	tooSlow []string
	needed  time.Duration
}

func newReport(w *window, m instance.Matching) *report {
	r := &report{window: w, wanted: map[string]bool{}, mentions: map[*remark][]mention{}, explained: map[string]bool{}}
	for _, record := range m.Filter(w.records) {
		r.wanted[record.Key] = true
	}
	return r
}

// fault adds a finding if it concerns a wanted record: its own, or one of those that it affects.
func (r *report) fault(f finding, affected []string) {
	for _, key := range affected {
		r.explained[key] = true
	}
	if r.wanted[f.RecordKey] || slices.ContainsFunc(affected, func(key string) bool { return r.wanted[key] }) {
		r.faults = append(r.faults, f)
	}
}

func (r *report) remark(kind *remark, f *flow, detail string) {
	if r.wanted[f.Key] {
		r.mentions[kind] = append(r.mentions[kind], mention{f.Key, detail})
	}
}

func (r *report) needs(f *flow, window time.Duration) {
	if r.wanted[f.Key] {
		if n := len(r.tooSlow); n == 0 || r.tooSlow[n-1] != f.Key {
			r.tooSlow = append(r.tooSlow, f.Key)
		}
		r.needed = max(r.needed, window)
	}
}

func (r *report) verdict() verdict {
	v := verdict{Status: "ok", Findings: append([]finding{}, r.faults...)}
	slices.SortStableFunc(v.Findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(b.weight, a.weight)) // critical sorts first
	})
	if len(v.Findings) > 0 {
		v.Status = v.Findings[0].Severity
	}
	for _, kind := range remarks {
		mentions := r.mentions[kind]
		if kind == neverWritten || kind == quietTransform {
			mentions = slices.DeleteFunc(mentions, func(m mention) bool { return r.explained[m.key] })
		}
		names := make([]string, len(mentions))
		for i, m := range mentions {
			if names[i] = m.key; m.detail != "" {
				names[i] += " (" + m.detail + ")"
			}
		}
		if len(names) > 0 {
			v.Findings = append(v.Findings, finding{Severity: "info", Kind: kind.kind, RecordKey: mentions[0].key,
				Message: fmt.Sprintf(kind.format, pipeline.Join(names, namesShown))})
		}
	}
	if r.tooSlow != nil {
		v.Unchecked = []string{fmt.Sprintf("whether %s stopped: needs seconds:%.0f", pipeline.Join(r.tooSlow, namesShown), math.Ceil(r.needed.Seconds()))}
	}
	return v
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
