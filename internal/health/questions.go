package health

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/fault"
)

// shortWait is the longest observation that is worth making for a question that no expectation gives a time for.
const shortWait = 10 * time.Second

// The questions that several checks ask.
const (
	whetherStopped         = "whether %s stopped"
	whetherConsumerStalled = "whether a consumer of %s stalled"
)

// openQuestion is something about one record that the evidence does not settle.
type openQuestion struct {
	record *recordEvidence
	// format has a %s for the record. Records with the same format share a line. With no format, the question is not shown.
	format string
	// detail is shown after the record's key.
	detail string
	// needed is the length of an observation that would settle it, if that is known.
	needed time.Duration
	// extraWait is how much longer a thorough observation should go on for it.
	extraWait time.Duration
	// isDecisive is set if the status cannot be OK without the answer.
	isDecisive bool
}

// addUnchecked notes something that could not be judged. The status may be OK all the same.
func (a *assessment) addUnchecked(r *recordEvidence, format string) *openQuestion {
	q := &openQuestion{record: r, format: format}
	if r.isWanted {
		a.questions = append(a.questions, q)
	}
	return q
}

// addUnknown notes something that could not be judged, and without which the status cannot be OK.
func (a *assessment) addUnknown(r *recordEvidence, format string) *openQuestion {
	q := a.addUnchecked(r, format)
	q.isDecisive = true
	return q
}

// needsLonger notes a question that an observation of that length would settle.
func (a *assessment) needsLonger(r *recordEvidence, format string, length time.Duration) *openQuestion {
	q := a.addUnchecked(r, format)
	q.needed = length
	if length <= shortWait {
		q.extraWait = a.remainingOf(length)
	}
	return q
}

// waitLonger asks for an observation of that length, although the record passes on the evidence so far.
func (a *assessment) waitLonger(r *recordEvidence, length time.Duration) {
	a.addUnchecked(r, "").extraWait = a.remainingOf(length)
}

// remainingOf returns what is left of an observation of that length.
func (a *assessment) remainingOf(length time.Duration) time.Duration {
	return length - a.window.minLength
}

// openQuestions returns the questions that are still undecided, except on records that already have
// a finding. A record's consumers can stall whatever else is wrong with it, so that question stays.
func (a *assessment) openQuestions() []*openQuestion {
	return slices.DeleteFunc(slices.Clone(a.questions), func(q *openQuestion) bool {
		return a.causes[q.record.key] != nil && q.format != whetherConsumerStalled
	})
}

// wordQuestions gives a line for each format. The decisive ones come first, so that they are the last to be cut.
func wordQuestions(questions []*openQuestion) (lines []string) {
	const maxLines = 12
	var decisive, others []*openQuestion
	for _, q := range questions {
		if q.isDecisive {
			decisive = append(decisive, q)
		} else if q.format != "" {
			others = append(others, q)
		}
	}
	var formats []string
	names, needed := map[string][]string{}, map[string]time.Duration{}
	for _, q := range slices.Concat(decisive, others) {
		if names[q.format] == nil {
			formats = append(formats, q.format)
		}
		names[q.format] = append(names[q.format], mention{q.record.key, q.detail}.String())
		needed[q.format] = max(needed[q.format], q.needed)
	}
	for _, format := range formats[:min(len(formats), maxLines)] {
		// A record's questions are next to each other. Sprintf is not used, since a format may quote a user's text.
		line := strings.Replace(format, "%s", fault.Join(slices.Compact(names[format]), keysShown), 1)
		if needed[format] > 0 {
			line += fmt.Sprintf(": needs seconds:%.0f", math.Ceil(needed[format].Seconds()))
		}
		lines = append(lines, line)
	}
	if len(formats) > maxLines {
		lines = append(lines, fmt.Sprintf("and %d more", len(formats)-maxLines))
	}
	return lines
}
