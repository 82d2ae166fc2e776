package health

import (
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/rows"
)

// Open returns the events that are not over. An instance that is down hides its records' faults.
func (t *Timeline) Open() (events []TimelineEvent) {
	for _, gap := range t.gaps {
		if gap.Event.Kind == KindDown {
			return []TimelineEvent{gap.Event}
		}
	}
	for _, told := range t.faults {
		events = append(events, told.Event)
	}
	return events
}

// Report gives the present verdict, in which the faults are the open ones.
func (t *Timeline) Report() Report {
	report := NewReport()
	for _, open := range t.Open() {
		report.AddFinding(open.AsFinding())
	}
	report.sortFindings()
	if t.canJudge() {
		assessed := t.judge.assess(t.now)
		report.Findings = append(report.Findings, assessed.remarkFindings()...)
		assessed.addUnjudged(&report)
	} else if report.Status == OK {
		report.AddUnknown(nothingCame)
	}
	return report
}

// AsFinding returns the finding for an event that has a severity.
func (e TimelineEvent) AsFinding() Finding {
	kind := e.Finding
	switch e.Kind {
	case KindDown:
		kind = Unreachable
	case KindRestart, KindChanged:
		kind = e.Kind
	}
	finding := Finding{Severity: e.Severity, Kind: kind, RecordKey: e.RecordKey, Message: e.Message}
	if e.Also != nil {
		finding.Message += "; the fault also shows on " + fault.Join(e.Also, keysShown)
	}
	return finding
}

// Misfit words an expectation that could not be applied to any value so far, and so guards nothing. It returns "" if there is none.
func (t *Timeline) Misfit() string {
	word := func(r *recordEvidence, rule *expect.Rule, cause error) string {
		return rule.Place + " cannot be applied to " + r.key + ": " + fault.Full(cause)
	}
	for _, r := range t.judge.records {
		if rule := r.ruleWithoutEvidence(); rule != nil {
			return word(r, rule, errors.New(r.whyUnfollowed))
		}
		for _, c := range r.conditions {
			if c.whyMisfit != nil && c.passed+c.failed == 0 {
				return word(r, c.rule, c.whyMisfit)
			}
		}
		for _, f := range r.varies {
			if f.whyMissing != nil && !f.wasFound {
				return word(r, f.rules[0], f.whyMissing)
			}
		}
	}
	for _, c := range t.judge.joints {
		if failure := c.whyMisfit(); failure != nil {
			return word(c.records[0], c.rule, failure)
		}
	}
	return ""
}

// ruleWithoutEvidence returns an expectation that names the record and needs its values, if the instance refuses them.
// A pattern does not count, since it may cover a mailbox by chance.
func (r *recordEvidence) ruleWithoutEvidence() *expect.Rule {
	if r.isFollowed || r.whyUnfollowed == "" || r.valuesJudged > 0 {
		return nil
	}
	for _, rule := range r.rules {
		needsValues := !rule.Holds.IsZero() || rule.Varies != nil || rule.Fixed || rule.Every > 0 && !r.canDetectSilence()
		if needsValues && slices.Contains(rule.Records, r.key) {
			return rule
		}
	}
	return nil
}

// Reading is the latest number in a field that an expectation names. true counts as 1, and false as 0.
type Reading struct {
	RecordKey, Field string
	Value            float64
	// At is when the value was received.
	At time.Time
}

// Readings returns the numeric fields that the expectations name, as last seen.
func (t *Timeline) Readings() (readings []Reading) {
	for _, r := range t.judge.records {
		value := gjson.ParseBytes(r.value)
		for _, name := range r.namedFields() {
			path, err := rows.ParseField(name)
			if err != nil {
				continue
			}
			field, _ := path.InRow(value) // a failure leaves no field
			if field.Type == gjson.Number || field.IsBool() {
				readings = append(readings, Reading{RecordKey: r.key, Field: name, Value: field.Float(), At: r.valueAt})
			}
		}
	}
	return readings
}

// namedFields returns the fields in the record's expectations, once each.
func (r *recordEvidence) namedFields() (names []string) {
	for _, c := range r.conditions {
		names = append(names, c.fields...)
	}
	for _, f := range r.varies {
		names = append(names, f.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Records returns the latest listing.
func (t *Timeline) Records() []aimx.Record { return t.judge.latest.Records }
