package health

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Severity orders findings and verdicts, from harmless to worst. Its zero value is no severity at all.
type Severity int

// The severities. A known fault is worse than something that could not be judged.
const (
	// Info is for a finding that is no fault, and leaves a verdict OK.
	Info Severity = iota + 1
	OK
	Unknown
	Warning
	Critical
)

var severityNames = []string{Info: "info", OK: "ok", Unknown: "unknown", Warning: "warning", Critical: "critical"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText writes the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the severity's name.
func (s *Severity) UnmarshalText(name []byte) error {
	index := slices.Index(severityNames, string(name))
	if index < 0 {
		return fmt.Errorf("%q is no severity", name)
	}
	*s = Severity(index)
	return nil
}

// ExitCode is the code with which a monitoring plugin reports a verdict.
func (s Severity) ExitCode() int { return slices.Index([]Severity{OK, Warning, Critical, Unknown}, s) }

// The kinds of [Finding] that are faults. docs/diagnose.md gives the evidence for each.
const (
	StoppedSource   = "stopped_source"
	StalledConsumer = "stalled_consumer"
	SlowConsumer    = "slow_consumer"
	RingFilling     = "ring_filling"
	BurstOverflow   = "burst_overflow"
	SilentTransform = "silent_transform"
	SilentRecord    = "silent_record"
	BadValue        = "bad_value"
	FrozenValue     = "frozen_value"
	MissingRecord   = "missing_record"
	// Unreachable is about a whole instance. No Judge finds it, since a Judge needs a listing to start from.
	Unreachable = "unreachable"
)

// Finding is one thing that is wrong or, at the severity Info, worth knowing.
type Finding struct {
	Severity  Severity `json:"severity" enum:"info,warning,critical"`
	Kind      string   `json:"kind" enum:"stopped_source,stalled_consumer,slow_consumer,ring_filling,burst_overflow,silent_transform,silent_record,bad_value,frozen_value,missing_record,quiet_source,quiet_transform,skipping,remote_reader,old_drops,unread_mailbox,never_written,steady_signal"`
	RecordKey string   `json:"record_key,omitempty" doc:"For several records, the first that the message names."`
	Message   string   `json:"message"`
}

func (f Finding) String() string { return strings.TrimSpace(f.Kind+" "+f.RecordKey) + ": " + f.Message }

// Report is the verdict on one instance.
type Report struct {
	Status    Severity  `json:"status" enum:"ok,warning,critical,unknown"`
	Findings  []Finding `json:"findings" doc:"Worst first."`
	Unchecked []string  `json:"unchecked,omitempty" doc:"What could not be judged, and how to make it possible."`
	// ExtraWait is how much more evidence would settle the open questions that are worth waiting for.
	ExtraWait time.Duration `json:"-"`
}

// NewReport returns a report with no findings, which is OK.
func NewReport() Report { return Report{Status: OK, Findings: []Finding{}} }

// AddFinding adds a finding, and makes the status at least as bad.
func (r *Report) AddFinding(finding Finding) {
	r.Findings = append(r.Findings, finding)
	r.Status = max(r.Status, finding.Severity)
}

// AddUnknown adds something that could not be judged, and without which the status cannot be OK.
func (r *Report) AddUnknown(what string) {
	r.Unchecked = append(r.Unchecked, what)
	r.Status = max(r.Status, Unknown)
}

// Add adds all that another report has.
func (r *Report) Add(other Report) {
	r.Findings = append(r.Findings, other.Findings...)
	r.sortFindings()
	r.Unchecked = append(r.Unchecked, other.Unchecked...)
	r.Status = max(r.Status, other.Status)
}

// AddEarlierFaults adds the faults among the findings, except where the report has one of that kind on that record, and as severe.
func (r *Report) AddEarlierFaults(findings []Finding) {
	present := r.Findings
	for _, earlier := range findings {
		isAsBad := func(f Finding) bool {
			return f.Kind == earlier.Kind && f.RecordKey == earlier.RecordKey && f.Severity >= earlier.Severity
		}
		if earlier.Severity > Info && !slices.ContainsFunc(present, isAsBad) {
			r.AddFinding(earlier)
		}
	}
	r.sortFindings()
}

// sortFindings puts the worst first, and otherwise keeps the order.
func (r *Report) sortFindings() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return int(b.Severity - a.Severity) })
}
