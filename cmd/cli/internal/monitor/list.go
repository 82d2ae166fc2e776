package monitor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

// verdicts read the results of the ops that report a fault without failing.
var verdicts = map[string]func(result gjson.Result) diagnosis{
	"diagnose": func(result gjson.Result) (d diagnosis) {
		_ = json.Unmarshal([]byte(result.Raw), &d) // what select has left out stays empty
		return d
	},
	"validate_against_instance": func(result gjson.Result) (d diagnosis) {
		severities := map[string]Status{"error": Critical, "warning": Warning, "info": info}
		for conflict := range result.Get("conflicts").Values() {
			message := strings.TrimPrefix(conflict.Get("member").Str+": "+conflict.Get("message").Str, ": ")
			d.Findings = append(d.Findings, Finding{severities[conflict.Get("severity").Str],
				conflict.Get("conflict_type").Str, conflict.Get("record_name").Str, message})
		}
		for what := range result.Get("unchecked").Values() {
			d.Unchecked = append(d.Unchecked, what.Str)
		}
		return d
	},
	"generate": func(result gjson.Result) (d diagnosis) {
		about := func(path, otherwise string) string { // the note on a file that is the user's starts with its path
			for note := range result.Get("notes").Values() {
				if strings.HasPrefix(note.Str, path+" ") {
					return note.Str
				}
			}
			return path + " " + otherwise
		}
		for path := range result.Get("stale").Values() {
			d.Findings = append(d.Findings, Finding{Severity: Critical, Kind: "stale", Message: about(path.Str, "does not follow the design: run generate")})
		}
		for path := range result.Get("unchecked").Values() {
			d.Status, d.Unchecked = Unknown, append(d.Unchecked, about(path.Str, "cannot be checked"))
		}
		return d
	},
	"odd_ones": func(result gjson.Result) (d diagnosis) {
		for row := range result.Values() {
			d.Findings = append(d.Findings, Finding{Severity: Warning, Kind: "odd_one", Message: oddOne(row)})
		}
		return d
	},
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

// OfList judges a list that has run. A failed step is critical.
func OfList(list *pipeline.Report) Report {
	var r Report
	for i, step := range list.Steps {
		s := ofStep(fmt.Sprintf("step %d (%s)", i+1, step.Op), step)
		if op := hiddenVerdict(step); op != "" && !slices.ContainsFunc(list.Steps[i:], asserts) {
			s.cannotJudge("the findings of " + op + " are not shown, and no assert follows: add one, or give " + op + " a step of its own with show:true")
		}
		r.Steps = append(r.Steps, s)
	}
	if list.RolledBack != "" {
		last := &r.Steps[len(r.Steps)-1]
		last.Notes = append(last.Notes, "rolled back: "+list.RolledBack)
	}
	if list.Err != nil {
		return r.With(list.Err)
	}
	return r.summarized()
}

// hiddenVerdict returns an op of the step whose findings a group or a later step has taken, or "".
func hiddenVerdict(step pipeline.Result) string {
	if step.Used && verdicts[step.Op] != nil {
		return step.Op
	}
	if i := slices.IndexFunc(step.Inner, func(op string) bool { return verdicts[op] != nil }); i >= 0 && step.Skipped == "" {
		return step.Inner[i]
	}
	return ""
}

// partial finds the note of a result that was cut short. The note stays when a later step takes the result.
var partial = regexp.MustCompile(`(^|: | is )partial[:,] `)

func asserts(step pipeline.Result) bool {
	return step.Op == "assert" || slices.Contains(step.Inner, "assert")
}

func ofStep(name string, step pipeline.Result) Subject {
	s := Subject{Name: name, Status: OK, Findings: []Finding{}, Notes: step.Notes, skipped: step.Skipped != ""}
	if s.skipped {
		s.Notes = append(s.Notes, "skipped: "+step.Skipped)
	}
	if slices.ContainsFunc(step.Notes, partial.MatchString) {
		s.cannotJudge("what its result lacks, since it was cut short")
	}
	// When every element fails, the step's error repeats that of the first.
	if step.Err != nil && (step.Errors == nil || !strings.HasSuffix(step.Err.Message, step.Errors[0].Err.Message)) {
		s.fail("", step.Err)
	}
	for _, failed := range step.Errors {
		s.fail(failed.Label, failed.Err)
	}
	s.judge(step.Op, "", step.Value)
	for _, entry := range step.Entries {
		s.judge(step.Op, entry.Label, entry.Value)
	}
	return s
}

func (s *Subject) fail(label string, err *pipeline.Error) {
	if err.Code == pipeline.Cancelled {
		s.cannotJudge(labelled(label, wording(err)))
		return
	}
	s.find(Finding{Severity: Critical, Kind: string(err.Code), Message: labelled(label, wording(err))})
}

func (s *Subject) judge(op, label, value string) {
	if verdicts[op] == nil {
		return
	}
	d := verdicts[op](gjson.Parse(value))
	if slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Severity == "" }) {
		s.cannotJudge(labelled(label, "select has left out the severity of the findings"))
		d.Findings = nil
	}
	s.Status = worse(s.Status, d.Status)
	for _, f := range d.Findings {
		f.Message = labelled(label, f.Message)
		s.find(f)
	}
	for _, why := range d.Unchecked {
		s.Unchecked = append(s.Unchecked, labelled(label, why))
	}
}

func labelled(label, text string) string {
	if label == "" || strings.HasPrefix(text, label+": ") {
		return text
	}
	return label + ": " + text
}
