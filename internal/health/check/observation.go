package check

import (
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
)

// observation is one diagnosis in the making, live or from a recording. A restart of the instance
// takes a new Judge, and the faults that the earlier ones found are kept.
type observation struct {
	request Request
	rules   expect.Rules
	notes   fault.Noter

	judge *health.Judge
	// first and latest are the present Judge's listings, and end is the time up to which it has evidence.
	first, latest health.Listing
	end           time.Time

	earlierFaults []health.Finding
	// unjudged words the parts of the span that no Judge has seen.
	unjudged []string
}

// begin starts a Judge. options need have only what is particular to the caller.
func (o *observation) begin(options health.Options, structure health.Structure, first health.Listing) error {
	options.Rules = o.rules
	if o.request.isLearning {
		options.LearnFor = o.request.Length
	}
	if filter := o.request.Filter; filter != nil {
		if len(filter.Filter(first.Records)) == 0 {
			return filter.NoMatch(first.Records)
		}
		options.Filter = filter.Filter
	}
	o.judge = health.NewJudge(options, structure, first)
	o.first, o.latest = first, first
	o.end = first.Asked
	return nil
}

func (o *observation) addListing(next health.Listing) error {
	err := o.judge.AddListing(next)
	if err == nil {
		o.latest = next
		o.end = next.Asked
	}
	return err
}

// keepFaults is for a Judge whose evidence has been cut off at a time.
func (o *observation) keepFaults(at time.Time) {
	for _, finding := range o.judge.Report(at).Findings {
		if finding.Severity > health.Info {
			o.earlierFaults = append(o.earlierFaults, finding)
		}
	}
}

func (o *observation) diagnosis() Diagnosis {
	return o.complete(o.judge.Report(o.end), o.latest.Records)
}

// failed is the diagnosis when the last Judge could not be given enough to judge.
func (o *observation) failed(why string) Diagnosis {
	if o.earlierFaults == nil {
		o.notes.AddNote(fault.Caveat("nothing could be checked"))
	}
	report := health.NewReport()
	report.AddUnknown(why)
	return o.complete(report, nil)
}

func (o *observation) complete(report health.Report, records []aimx.Record) Diagnosis {
	for _, finding := range o.earlierFaults {
		if !hasAsBad(report.Findings, finding) {
			report.AddFinding(finding)
		}
	}
	sortFindings(report.Findings)
	for _, what := range o.unjudged {
		report.AddUnknown(what)
	}
	return Diagnosis{Report: report, Records: records}
}

// hasAsBad reports whether there is a finding of the same kind on the same record, and at least as severe.
func hasAsBad(findings []health.Finding, finding health.Finding) bool {
	return slices.ContainsFunc(findings, func(f health.Finding) bool {
		return f.Kind == finding.Kind && f.RecordKey == finding.RecordKey && f.Severity >= finding.Severity
	})
}

// sortFindings puts the worst first, and otherwise keeps the order.
func sortFindings(findings []health.Finding) {
	slices.SortStableFunc(findings, func(a, b health.Finding) int { return int(b.Severity - a.Severity) })
}
