// Package monitor judges instances, or a list of steps, for a monitoring system: one status, one
// line that says why, and the details in the formats that such systems read.
package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"aimpipe/pipeline"
)

// Status is a verdict, and the name of a severity.
type Status string

// The statuses. A finding may also be only info, which leaves the status as it is.
const (
	OK       Status = "ok"
	Warning  Status = "warning"
	Critical Status = "critical"
	Unknown  Status = "unknown"
	info     Status = "info"
)

// ExitCode is that of a monitoring plugin.
func (s Status) ExitCode() int { return slices.Index([]Status{OK, Warning, Critical, Unknown}, s) }

// rank puts a known fault above what could not be judged.
func (s Status) rank() int { return slices.Index([]Status{info, OK, Unknown, Warning, Critical}, s) }

func worse(a, b Status) Status {
	if b.rank() > a.rank() {
		return b
	}
	return a
}

// Finding is one fault or remark, as diagnose gives it.
type Finding struct {
	Severity  Status `json:"severity"`
	Kind      string `json:"kind"`
	RecordKey string `json:"record_key,omitempty"`
	Message   string `json:"message"`
}

func (f Finding) title() string { return strings.TrimSpace(f.Kind + " " + f.RecordKey) }

// Subject is one thing that was judged: an instance, or a step of a list.
type Subject struct {
	Name      string    `json:"name"`
	Endpoint  string    `json:"endpoint,omitempty"`
	Status    Status    `json:"status"`
	Findings  []Finding `json:"findings"`
	Unchecked []string  `json:"unchecked,omitempty"`
	Notes     []string  `json:"notes,omitempty"`

	// up is nil if the check failed for another reason than the instance.
	up      *bool
	skipped bool
	records []record
}

func (s *Subject) find(f Finding) {
	s.Findings = append(s.Findings, f)
	s.Status = worse(s.Status, f.Severity)
}

func (s *Subject) cannotJudge(why string) {
	s.Unchecked = append(s.Unchecked, why)
	s.Status = worse(s.Status, Unknown)
}

// cause is the worst thing that is known of a subject which is not ok.
func (s *Subject) cause() string {
	for _, f := range s.Findings {
		if f.Severity == s.Status {
			return f.title() + ": " + f.Message
		}
	}
	if s.Status != Unknown {
		return "a fault that the step's where, top or select has left out"
	}
	return "not judged: " + strings.Join(s.Unchecked, "; ")
}

// Report is the outcome of a check.
type Report struct {
	Status  Status `json:"status"`
	Summary string `json:"summary"`
	// Problem is what kept the check from starting, or from finding all that there may be.
	Problem   *pipeline.Error `json:"error,omitempty"`
	Instances []Subject       `json:"instances,omitempty"`
	Steps     []Subject       `json:"steps,omitempty"`
}

// Refusal is the report of a check that could not start.
func Refusal(err error) Report { return Report{}.With(err) }

// With returns the report with a problem, after which it is not ok.
func (r Report) With(err error) Report {
	problem, ok := errors.AsType[*pipeline.Error](err)
	if !ok {
		problem = pipeline.Errorf(pipeline.Internal, "%v", err)
	}
	r.Problem = problem
	return r.summarized()
}

func (r Report) subjects() []Subject { return slices.Concat(r.Instances, r.Steps) }

func (r Report) summarized() Report {
	var bad []Subject
	unchecked := 0
	for _, s := range r.subjects() {
		unchecked += len(s.Unchecked)
		if s.Status != OK {
			bad = append(bad, s)
		}
	}
	slices.SortStableFunc(bad, func(a, b Subject) int { return cmp.Compare(b.Status.rank(), a.Status.rank()) })
	all := count(len(r.Instances), "instance")
	if r.Steps != nil {
		all = count(len(r.Steps), "step")
	}
	switch {
	case r.Problem != nil && (bad == nil || bad[0].Status == Unknown):
		r.Status, r.Summary = Unknown, r.Problem.Message
	case bad != nil && len(r.subjects()) == 1:
		r.Status, r.Summary = bad[0].Status, bad[0].cause()
	case bad != nil:
		r.Status, r.Summary = bad[0].Status, fmt.Sprintf("%d of %s not ok; %s: %s", len(bad), all, bad[0].Name, bad[0].cause())
	case unchecked > 0:
		r.Status, r.Summary = OK, fmt.Sprintf("no fault in %s; %s not judged", all, count(unchecked, "thing"))
	default:
		r.Status, r.Summary = OK, "no fault in "+all
	}
	return r
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func wording(err *pipeline.Error) string {
	if err.Hint == "" {
		return err.Message
	}
	return err.Message + "; " + err.Hint
}
