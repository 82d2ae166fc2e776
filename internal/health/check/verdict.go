package check

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health"
)

// Verdict is the outcome of a check, as a monitoring system wants it: one status, one line that says why, and the details.
type Verdict struct {
	Status  health.Severity `json:"status"`
	Summary string          `json:"summary"`
	// Problem is what kept the check from starting, or from finding all that there may be.
	Problem   *fault.Error `json:"error,omitempty"`
	Instances []Subject    `json:"instances,omitempty"`
	Steps     []Subject    `json:"steps,omitempty"`
}

// Subject is one thing that was judged: an instance, or a step of a list.
type Subject struct {
	Name     string `json:"name"`
	Endpoint string `json:"endpoint,omitempty"`
	health.Report
	Notes []string `json:"notes,omitempty"`

	// Up is whether the instance answered. It is nil if the check failed for another reason.
	Up *bool `json:"-"`
	// Records is the instance's last listing.
	Records   []aimx.Record `json:"-"`
	IsSkipped bool          `json:"-"`
}

// NewSubject returns a subject with no findings, which is OK.
func NewSubject(name string) Subject { return Subject{Name: name, Report: health.NewReport()} }

// Cause words the worst thing that is known of a subject which is not OK.
func (s Subject) Cause() string {
	for _, f := range s.Findings {
		if f.Severity == s.Status {
			return f.String()
		}
	}
	if s.Status != health.Unknown {
		return "a fault that the step's where, top or select has left out"
	}
	return "not judged: " + strings.Join(s.Unchecked, "; ")
}

// Subjects returns the instances or the steps.
func (v Verdict) Subjects() []Subject { return slices.Concat(v.Instances, v.Steps) }

// WithProblem returns the verdict with an error, after which it is not OK.
func (v Verdict) WithProblem(err error) Verdict {
	v.Problem = fault.From(err)
	return v.Summarized()
}

// Summarized returns the verdict with the Status and the Summary that follow from the rest.
func (v Verdict) Summarized() Verdict {
	subjects := v.Subjects()
	worst := NewSubject("")
	notOK, unchecked := 0, 0
	for _, s := range subjects {
		unchecked += len(s.Unchecked)
		if s.Status != health.OK {
			notOK++
		}
		if s.Status > worst.Status {
			worst = s
		}
	}
	all := countOf(len(v.Instances), "instance")
	if v.Steps != nil {
		all = countOf(len(v.Steps), "step")
	}
	v.Status = worst.Status
	switch {
	case v.Problem != nil && worst.Status <= health.Unknown:
		v.Status = health.Unknown
		v.Summary = v.Problem.Message
	case notOK > 0 && len(subjects) == 1:
		v.Summary = worst.Cause()
	case notOK > 0:
		v.Summary = fmt.Sprintf("%d of %s not ok; %s: %s", notOK, all, worst.Name, worst.Cause())
	case unchecked > 0:
		v.Summary = fmt.Sprintf("no fault in %s; %s not judged", all, countOf(unchecked, "thing"))
	default:
		v.Summary = "no fault in " + all
	}
	return v
}

func countOf(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
