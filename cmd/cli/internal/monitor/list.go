package monitor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

// verdicts read the results of the ops that report a fault without failing. A result that a later
// step has used is that step's to judge.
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
		r.Steps = append(r.Steps, ofStep(fmt.Sprintf("step %d (%s)", i+1, step.Op), step))
	}
	if list.Err != nil {
		return r.With(list.Err)
	}
	return r.summarized()
}

func ofStep(name string, step pipeline.Result) Subject {
	s := Subject{Name: name, Status: OK, Findings: []Finding{}, Notes: step.Notes}
	if step.Skipped != "" {
		s.Notes = append(s.Notes, "skipped: "+step.Skipped)
	}
	if step.Err != nil {
		s.fail("", step.Err)
	}
	for _, failed := range step.Errors {
		s.fail(failed.Label+": ", failed.Err)
	}
	if verdict := verdicts[step.Op]; verdict != nil {
		s.judge("", verdict(gjson.Parse(step.Value)))
		for _, entry := range step.Entries {
			s.judge(entry.Label+": ", verdict(gjson.Parse(entry.Value)))
		}
	}
	return s
}

func (s *Subject) fail(label string, err *pipeline.Error) {
	if err.Code == pipeline.Cancelled {
		s.cannotJudge(label + wording(err))
		return
	}
	s.find(Finding{Severity: Critical, Kind: string(err.Code), Message: label + wording(err)})
}

func (s *Subject) judge(label string, d diagnosis) {
	s.Status = worse(s.Status, d.Status)
	for _, f := range d.Findings {
		f.Message = label + f.Message
		s.find(f)
	}
	for _, why := range d.Unchecked {
		s.Unchecked = append(s.Unchecked, label+why)
	}
}
