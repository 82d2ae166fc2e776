package monitor

import (
	"encoding/xml"
	"fmt"
	"strings"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// Formats word a report, by the names that --format takes.
var Formats = map[string]func(Report) string{"text": asText, "json": asJSON, "junit": asJUnit, "prometheus": asPrometheus}

func asJSON(r Report) string {
	text, _ := rawjson.Marshal(r) // plain data
	return render.JSON(text) + "\n"
}

// asText starts with the line of a monitoring plugin. To those, a bar starts figures to plot, on any line.
func asText(r Report) string {
	const longestSummary = 300
	lines := []string{fmt.Sprintf("AIMDB %s - %s", strings.ToUpper(string(r.Status)), fault.Clip(r.Summary, longestSummary))}
	if r.Problem != nil {
		lines = append(lines, wording(r.Problem))
	}
	for _, s := range r.subjects() {
		if s.skipped {
			s.Status = "skipped"
		}
		lines = append(lines, fmt.Sprintf("%s: %s", s.Name, s.Status))
		for _, detail := range s.details() {
			lines = append(lines, "  "+detail)
		}
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.ReplaceAll(render.Text(line), "|", "¦") + "\n")
	}
	return text.String()
}

func (s *Subject) details() (lines []string) {
	for _, f := range s.Findings {
		lines = append(lines, fmt.Sprintf("%s %s: %s", f.Severity, f.title(), f.Message))
	}
	for _, why := range s.Unchecked {
		lines = append(lines, "not judged: "+why)
	}
	for _, note := range s.Notes {
		lines = append(lines, "note: "+note)
	}
	return lines
}

type testSuite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Errors   int        `xml:"errors,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Failure *testProblem `xml:"failure"`
	Error   *testProblem `xml:"error"`
	Skipped *struct{}    `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type testProblem struct {
	Type    Status `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Details string `xml:",chardata"`
}

// asJUnit makes a test of each subject. A fault is a failure, and what could not be judged an error.
func asJUnit(r Report) string {
	subjects := r.subjects()
	if r.Problem != nil {
		subjects = append(subjects, Subject{Name: "check", Status: Unknown, Unchecked: []string{wording(r.Problem)}})
	}
	suite := testSuite{Name: "aimpipe check", Tests: len(subjects)}
	for _, s := range subjects {
		test, details := testCase{Name: s.Name, Class: "aimdb"}, strings.Join(s.details(), "\n")
		if s.skipped {
			test.Skipped = &struct{}{}
		}
		switch s.Status {
		case OK:
			test.Output = details
		case Unknown:
			test.Error = &testProblem{s.Status, s.cause(), details}
			suite.Errors++
		default:
			test.Failure = &testProblem{s.Status, s.cause(), details}
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, test)
	}
	text, _ := xml.MarshalIndent(suite, "  ", "  ") // plain data
	return xml.Header + "<testsuites>\n" + string(text) + "\n</testsuites>\n"
}
