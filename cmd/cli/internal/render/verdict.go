package render

import (
	"encoding/xml"
	"fmt"
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/internal/rawjson"
)

// Verdict words the outcome of a check in a format that --format names. Any other name gives text.
func Verdict(verdict check.Verdict, format string) string {
	switch format {
	case "json":
		return verdictAsJSON(verdict)
	case "junit":
		return verdictAsJUnit(verdict)
	case "prometheus":
		return MetricsOf(verdict).String()
	}
	return verdictAsText(verdict)
}

func verdictAsJSON(v check.Verdict) string {
	text, _ := rawjson.Marshal(v) // plain data
	return JSON(text) + "\n"
}

// verdictAsText starts with the line of a monitoring plugin. Monitoring systems read what follows a bar on
// any line as figures to plot, so none is left.
func verdictAsText(v check.Verdict) string {
	const longestSummary = 300
	lines := []string{fmt.Sprintf("AIMDB %s - %s", strings.ToUpper(v.Status.String()), fault.Clip(v.Summary, longestSummary))}
	if v.Problem != nil {
		lines = append(lines, v.Problem.Full())
	}
	for _, s := range v.Subjects() {
		status := s.Status.String()
		if s.IsSkipped {
			status = "skipped"
		}
		lines = append(lines, s.Name+": "+status)
		for _, detail := range detailsOf(s) {
			lines = append(lines, "  "+detail)
		}
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.ReplaceAll(Text(line), "|", "¦") + "\n")
	}
	return text.String()
}

func detailsOf(s check.Subject) (lines []string) {
	for _, f := range s.Findings {
		lines = append(lines, fmt.Sprintf("%s %s", f.Severity, f))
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
	Type    health.Severity `xml:"type,attr"`
	Message string          `xml:"message,attr"`
	Details string          `xml:",chardata"`
}

// verdictAsJUnit makes a test of each subject. A fault is a failure, and what could not be judged an error.
func verdictAsJUnit(v check.Verdict) string {
	subjects := v.Subjects()
	if v.Problem != nil {
		problem := check.NewSubject("check")
		problem.AddUnknown(v.Problem.Full())
		subjects = append(subjects, problem)
	}
	suite := testSuite{Name: "aimpipe check", Tests: len(subjects)}
	for _, s := range subjects {
		test, details := testCase{Name: s.Name, Class: "aimdb"}, strings.Join(detailsOf(s), "\n")
		if s.IsSkipped {
			test.Skipped = &struct{}{}
		}
		switch s.Status {
		case health.OK:
			test.Output = details
		case health.Unknown:
			test.Error = &testProblem{s.Status, s.Cause(), details}
			suite.Errors++
		default:
			test.Failure = &testProblem{s.Status, s.Cause(), details}
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, test)
	}
	text, _ := xml.MarshalIndent(suite, "  ", "  ") // plain data
	return xml.Header + "<testsuites>\n" + string(text) + "\n</testsuites>\n"
}
