package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/pipeline"
)

// reportReaders read the results of the ops that report a fault without failing. A step's select
// may have left out any part of one, so they take the JSON and not the op's own type.
var reportReaders = map[string]func(result gjson.Result) health.Report{
	"diagnose":                  reportOfDiagnose,
	"validate_against_instance": reportOfValidation,
	"generate":                  reportOfGenerate,
	"odd_ones":                  reportOfOddOnes,
}

func reportOfDiagnose(result gjson.Result) (report health.Report) {
	_ = json.Unmarshal([]byte(result.Raw), &report) // what select has left out stays empty
	return report
}

func reportOfValidation(result gjson.Result) (report health.Report) {
	severities := map[string]health.Severity{"error": health.Critical, "warning": health.Warning, "info": health.Info}
	for conflict := range result.Get("conflicts").Values() {
		report.AddFinding(health.Finding{
			Severity:  severities[conflict.Get("severity").Str],
			Kind:      conflict.Get("conflict_type").Str,
			RecordKey: conflict.Get("record_name").Str,
			Message:   labelled(conflict.Get("member").Str, conflict.Get("message").Str),
		})
	}
	for what := range result.Get("unchecked").Values() {
		report.Unchecked = append(report.Unchecked, what.Str)
	}
	return report
}

func reportOfGenerate(result gjson.Result) (report health.Report) {
	// A file that the user has edited has a note of its own, which starts with its path and says more.
	about := func(path, otherwise string) string {
		for note := range result.Get("notes").Values() {
			if strings.HasPrefix(note.Str, path+" ") {
				return note.Str
			}
		}
		return path + " " + otherwise
	}
	for path := range result.Get("stale").Values() {
		report.AddFinding(health.Finding{Severity: health.Critical, Kind: "stale", Message: about(path.Str, "does not follow the design: run generate")})
	}
	for path := range result.Get("unchecked").Values() {
		report.AddUnknown(about(path.Str, "cannot be checked"))
	}
	return report
}

func reportOfOddOnes(result gjson.Result) (report health.Report) {
	for row := range result.Values() {
		report.AddFinding(health.Finding{Severity: health.Warning, Kind: "odd_one", Message: oddOne(row)})
	}
	return report
}

func oddOne(row gjson.Result) string {
	value := func(name string) string { return cmp.Or(fault.Preview(row.Get(name).Raw), "nothing") }
	text := fmt.Sprintf("%s has %s", row.Get("label").Str, value("value"))
	if path := row.Get("path").Str; path != "" {
		text += " in " + path
	}
	if agree := row.Get("agree").Int(); agree > 0 {
		return fmt.Sprintf("%s, where %d have %s", text, agree, value("usual"))
	}
	return text + ", and no value is the usual one"
}

// verdictOfList judges a list that has run. A failed step is critical, and a partial result unknown.
func verdictOfList(list *pipeline.Report) check.Verdict {
	var verdict check.Verdict
	for i, step := range list.Steps {
		subject := judgeStep(fmt.Sprintf("step %d (%s)", i+1, step.Op), step)
		if op := opWithHiddenFindings(step); op != "" && !slices.ContainsFunc(list.Steps[i:], hasAssert) {
			subject.AddUnknown("the findings of " + op + " are not shown, and no assert follows: add one, or give " + op + " a step of its own with show:true")
		}
		verdict.Steps = append(verdict.Steps, subject)
	}
	if list.RolledBack != "" {
		last := &verdict.Steps[len(verdict.Steps)-1]
		last.Notes = append(last.Notes, "rolled back: "+list.RolledBack)
	}
	if list.Err != nil {
		return verdict.WithProblem(list.Err)
	}
	return verdict.Summarized()
}

// opWithHiddenFindings returns an op of the step whose findings a group or a later step has taken, or "".
func opWithHiddenFindings(step pipeline.Result) string {
	if step.Used && reportReaders[step.Op] != nil {
		return step.Op
	}
	for _, op := range step.Inner {
		if reportReaders[op] != nil && step.Skipped == "" {
			return op
		}
	}
	return ""
}

func hasAssert(step pipeline.Result) bool {
	return step.Op == "assert" || slices.Contains(step.Inner, "assert")
}

func judgeStep(name string, step pipeline.Result) check.Subject {
	subject := check.NewSubject(name)
	subject.Notes = step.Notes
	if step.Skipped != "" {
		subject.IsSkipped = true
		subject.Notes = append(subject.Notes, "skipped: "+step.Skipped)
	}
	if step.Partial {
		subject.AddUnknown(check.CutShort)
	}
	addFailure := func(label string, err *fault.Error) {
		// An assert fails on a partial result whatever it says, which shows no fault of the instance.
		if err.Code == fault.CodeCancelled || step.Partial && (err.Code == fault.CodeAssertion || err.Code == fault.CodePartial) {
			subject.AddUnknown(labelled(label, err.Full()))
		} else {
			subject.AddFinding(health.Finding{Severity: health.Critical, Kind: string(err.Code), Message: labelled(label, err.Full())})
		}
	}
	// When every element fails, the step's error repeats that of the first.
	if step.Err != nil && (step.Errors == nil || !strings.HasSuffix(step.Err.Message, step.Errors[0].Err.Message)) {
		addFailure("", step.Err)
	}
	for _, failed := range step.Errors {
		addFailure(failed.Label, failed.Err)
	}
	if read := reportReaders[step.Op]; read != nil {
		addReport(&subject, "", read(gjson.Parse(step.Value)))
		for _, entry := range step.Entries {
			addReport(&subject, entry.Label, read(gjson.Parse(entry.Value)))
		}
	}
	return subject
}

// addReport adds what a step's result reports, under the label of its element if it has one.
func addReport(subject *check.Subject, label string, report health.Report) {
	if slices.ContainsFunc(report.Findings, func(f health.Finding) bool { return f.Severity == 0 }) {
		subject.AddUnknown(labelled(label, "select has left out the severity of the findings"))
		report.Findings = nil
	}
	subject.Status = max(subject.Status, report.Status)
	for _, finding := range report.Findings {
		finding.Message = labelled(label, finding.Message)
		subject.AddFinding(finding)
	}
	for _, what := range report.Unchecked {
		subject.Unchecked = append(subject.Unchecked, labelled(label, what))
	}
}

func labelled(label, text string) string {
	if label == "" || strings.HasPrefix(text, label+": ") {
		return text
	}
	return label + ": " + text
}
