package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/budget"
)

// Report is what came of a request. Every form of the answer is made from it.
type Report struct {
	// Steps has one result for each step, unless the request was refused.
	Steps []Result
	// Err is a failure that is no one step's.
	Err *fault.Error
	// Refused is set if the request was found wrong before any step ran.
	Refused bool
	// Notes are remarks on the call as a whole.
	Notes []string
	Parts []Part
	// RolledBack is a JSON list of what a rollback did, newest write first, or "" if there was none.
	RolledBack string

	table, dryRun bool
}

// OK reports whether every step, and every element of each, has run without a failure.
func (r *Report) OK() bool {
	return r.Err == nil && !slices.ContainsFunc(r.Steps, func(s Result) bool { return !s.ok() })
}

// failed reports whether a whole step, or the call, has failed.
func (r *Report) failed() bool {
	return r.Err != nil || slices.ContainsFunc(r.Steps, func(s Result) bool { return s.failed() })
}

// Partial reports whether the result of any step is partial.
func (r *Report) Partial() bool {
	return slices.ContainsFunc(r.Steps, func(s Result) bool { return s.Partial })
}

// summary says how each step ended, without any of its data, for the log.
func (r *Report) summary() string {
	endings := make([]string, len(r.Steps))
	for i, s := range r.Steps {
		ending := "done"
		switch {
		case s.Err != nil:
			ending = string(s.Err.Code)
		case s.Skipped != "":
			ending = "skipped"
		case len(s.Errors) > 0:
			ending = "partly done"
		}
		endings[i] = fmt.Sprintf("%d %s: %s", i+1, s.Op, ending)
	}
	return strings.Join(endings, ", ")
}

// Part is a JSON object that several steps have built together; see [Call.AtEnd].
type Part struct{ Name, Value string }

// Result is how a step ended. It has exactly one of Value, Entries, Used, Skipped and Err.
type Result struct {
	Op string
	// Inner has the ops of a group's steps, at any depth.
	Inner []string
	// Value is JSON, after where, sort, top and select, and in the op's short view.
	Value string
	// Rows names the list in Value, if Value is not the list itself.
	Rows string
	// Entries are the results under each. With no element it is empty, but not nil.
	Entries []Entry
	// Used stands for a result that is not shown, most often because a later step took it.
	Used bool
	// Skipped says why the step did not run.
	Skipped string
	Err     *fault.Error

	// Partial is set if the op could not read all that was asked, or if the step refers to such a result.
	// An assert or a write that does has failed for that reason.
	Partial bool
	// Errors are the elements that failed.
	Errors []Entry
	// Writes are those made inside a group, except one that is the group's result.
	Writes []GroupWrite
	// DryRun is set if the step's writes were checked and not sent.
	DryRun bool
	// Notes has those that change the meaning of the result first.
	Notes       []string
	Attachments []Attachment

	stoppedMidway bool // a write failed after others of the step were made
	lacksElements bool // it stems from an each of which some elements failed
	writesMade    int  // of an each or a group, besides Writes

	// What the budget goes by.
	priority   int
	isLeftOver bool         // it is shown only because the step that was to take it failed
	recalled   *budget.Page // set if the value is an unchanged page of a stored one
}

// Entry is one element of an each, with its Value or its Err.
type Entry struct {
	// Item is JSON: the element, or of an object the fields that the step referred to.
	Item string
	// Label is the shortest text that names the element.
	Label string
	Value string
	Err   *fault.Error

	chained bool // the element is an entry of an earlier each
	view    func(result string) string
}

// GroupWrite is the result of a write inside a group.
type GroupWrite struct {
	// Label names the element under each. Step is a position such as "2.1".
	Label, Step, Op string
	Value           string

	isResult bool // of every group around it
}

// Attachment is a file that comes with a result, such as a picture.
type Attachment struct {
	MIME string
	// Label names the element under each.
	Label string
	Data  []byte
}

func (r *Result) failed() bool { return r.Err != nil || r.stoppedMidway }

func (r *Result) ok() bool { return !r.failed() && len(r.Errors) == 0 }

func (r *Result) hasValue() bool { return r.Err == nil && r.Skipped == "" && !r.Used }
