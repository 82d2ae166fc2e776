package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/timespec"
)

// keysShown is how many records a message names before it counts the rest.
const keysShown = 6

// assessment is one run of all the checks over a Judge's evidence, which it does not change.
type assessment struct {
	judge  *Judge
	window *counterWindow
	now    time.Time

	faults []*draftFinding
	// atFault has every subject that is at fault, also where another finding stands for it.
	atFault map[faultKey]bool
	// explained has the records that are silent only because of a fault elsewhere, such as a stopped input.
	explained map[string]bool
	// causes has the root cause of each record that has one. Such a record gets no finding of its own,
	// so that one stopped source is one finding and not one for all that is derived from it.
	causes map[string]*draftFinding
	// The findings about links wait here for their advice, which depends on the other links.
	stalledLinks, silentLinks []*draftFinding

	remarks   map[*remark][]mention
	questions []*openQuestion
	// limits says what went unjudged in the whole instance, and limitsMatter whether that keeps it from being OK.
	limits       []string
	limitsMatter bool
	// confirmWait is how much longer to observe in order to be sure of a fault.
	confirmWait time.Duration
}

// draftFinding is a fault while the checks are still at work on it.
type draftFinding struct {
	Finding
	// since is when the evidence for it begins.
	since time.Time
	// rule is the expectation that it breaks, if it breaks one.
	rule *expect.Rule
	// fields is set where a record can have one such fault for each of its fields, or sets of them.
	fields string
	// weight orders the findings of one severity. It is the values a second that the fault affects.
	weight float64
	// affected has the records downstream that it stands for.
	affected []string
	// isWanted is whether it concerns a record that is asked about: its own, or one that it affects.
	isWanted bool
	// merged has the findings that this one stands for, and isMerged is set on each of those.
	merged   []*draftFinding
	isMerged bool
}

func newFinding(severity Severity, kind, key string, since time.Time, format string, args ...any) *draftFinding {
	return &draftFinding{Finding: Finding{severity, kind, key, fmt.Sprintf(format, args...)}, since: since}
}

// newBreach makes the finding for a broken expectation.
func newBreach(rule *expect.Rule, kind, key string, since time.Time, format string, args ...any) *draftFinding {
	found := newFinding(severityOf(rule), kind, key, since, format, args...)
	found.rule = rule
	return found
}

func severityOf(rule *expect.Rule) Severity {
	if rule.IsCritical {
		return Critical
	}
	return Warning
}

// raise makes the finding at least that severe.
func (f *draftFinding) raise(severity Severity) { f.Severity = max(f.Severity, severity) }

// worded returns the finding as it is shown: the operator's own message, if there is one, and then the evidence.
func (f *draftFinding) worded() Finding {
	shown := f.Finding
	shown.Message = withOwnMessage(f.rule, f.Message)
	return shown
}

func withOwnMessage(rule *expect.Rule, evidence string) string {
	if rule == nil || rule.Message == "" {
		return evidence
	}
	return rule.Message + ": " + evidence
}

// faultKey is one respect in which one record can be at fault. Several kinds of finding share a
// key if one can turn into another while the cause stays the same.
type faultKey struct {
	Aspect string `json:"aspect"`
	Key    string `json:"record_key"`
	Fields string `json:"fields,omitempty"`
}

const (
	silenceAspect   = "silence"
	consumersAspect = "consumers"
)

func aspectOf(kind string) string {
	switch kind {
	case StoppedSource, SilentTransform, SilentRecord:
		return silenceAspect
	case StalledConsumer, SlowConsumer, RingFilling, BurstOverflow:
		return consumersAspect
	}
	return kind
}

func (f *draftFinding) faultKey() faultKey { return faultKey{aspectOf(f.Kind), f.RecordKey, f.fields} }

func silenceOf(key string) faultKey { return faultKey{Aspect: silenceAspect, Key: key} }

// Report says what the evidence shows at a time, which is not before the latest listing was asked for.
// The Judge can take more evidence afterwards.
func (j *Judge) Report(now time.Time) Report { return j.assess(now).report() }

func (j *Judge) assess(now time.Time) *assessment {
	j.evaluateJoints()
	a := &assessment{
		judge:     j,
		window:    j.window,
		now:       now,
		atFault:   map[faultKey]bool{},
		explained: map[string]bool{},
		causes:    map[string]*draftFinding{},
		remarks:   map[*remark][]mention{},
	}
	canCompare := a.window.length > 0
	// Consumers come first, so that a transform which does not read is reported at its input.
	for _, f := range a.window.flows {
		if f.total.Produced == 0 && f.record.entry.Buffer != aimx.Mailbox && !f.record.isQuiet() {
			a.addRemark(neverWritten, f.record, "")
		}
		if canCompare {
			a.checkConsumers(f)
		}
	}
	for _, r := range j.records {
		a.checkRecord(r)
		if f := a.window.byKey[r.key]; f != nil && canCompare {
			a.checkTransform(f)
		}
	}
	a.checkJointsJudged()
	a.checkPresence()
	a.adviseOnLinks()
	a.addLimits(canCompare)
	return a
}

// checkRecord reports a record's silence, or else the faults in its values. If a silence or a fault
// upstream already stands for the record, the others only make that one as severe.
func (a *assessment) checkRecord(r *recordEvidence) {
	silent, wrong := a.outageOf(r), a.checkValues(r)
	if silent != nil {
		a.atFault[silenceOf(r.key)] = true
		if a.causes[r.key] == nil {
			a.addSilence(r, silent)
		}
		a.causes[r.key].raise(silent.severity)
	}
	cause := a.causes[r.key]
	for _, found := range wrong {
		if cause != nil {
			cause.raise(found.Severity)
			continue
		}
		derived := a.downstream(r, everyRecord)
		if len(derived) > 0 {
			found.Message += "; the fault also reaches " + fault.Join(derived, keysShown)
		}
		a.addRootCause(found, append(derived, r.key))
	}
}

// checkPresence finds the expectations that match no record.
func (a *assessment) checkPresence() {
	j := a.judge
	keys := make([]string, len(j.records))
	for i, r := range j.records {
		keys[i] = r.key
	}
	found := map[string]*draftFinding{}
	for _, rule := range j.options.Rules {
		for _, name := range rule.Records {
			matches := func(key string) bool { return expect.NameCovers(name, key) }
			if rule.Optional || j.byKey[name] != nil || slices.ContainsFunc(keys, matches) {
				continue
			}
			if found[name] != nil {
				found[name].raise(severityOf(rule))
				continue
			}
			missing := newBreach(rule, MissingRecord, name, a.now, "no record matches %s, which %s expects; %s",
				fault.Quote(name), rule.Place, fault.Suggest(name, keys, "records"))
			missing.isWanted = len(j.filter([]aimx.Record{{Key: name}})) > 0
			found[name] = missing
			a.addFault(missing, nil)
		}
	}
}

// addLimits says what the instance's build, or the way to it, keeps from being judged.
func (a *assessment) addLimits(canCompare bool) {
	j := a.judge
	if len(j.records) == 0 {
		return
	}
	if !j.latest.hasCounters() {
		lacking := "the instance has no counters, so its consumers go unjudged: " + j.structure.Traits.BuildWith(`"metrics" and "profiling"`)
		a.limits = append(a.limits, cmp.Or(j.structure.NoCounters, lacking))
		a.limitsMatter = !a.isVouchedForWithoutCounters()
		return
	}
	if !canCompare && j.goesOn {
		a.limits = append(a.limits, "the consumers, until the counters have been listed twice")
	} else if !canCompare && j.continuous {
		a.limits = append(a.limits, "the consumers: the counters were listed only once since a gap or a restart; give a time some seconds later")
		a.limitsMatter = true
	} else if !canCompare {
		a.limits = append(a.limits, "the consumers: a quick look needs an earlier one of the same run to compare with")
		a.limitsMatter = true
	} else if a.window.lacksTimings() {
		a.limits = append(a.limits, "which stage is slow, and the period of a source: "+j.structure.Traits.BuildWith(`"profiling"`))
	}
	if j.structure.Graph.Nodes == nil {
		a.limits = append(a.limits, "transforms, and which record starves which: this endpoint gives no graph")
	}
}

// isVouchedForWithoutCounters reports whether there is enough evidence to call an instance without counters OK.
func (a *assessment) isVouchedForWithoutCounters() bool {
	records, open := a.judge.records, a.openQuestions()
	hasExpectations := slices.ContainsFunc(records, func(r *recordEvidence) bool { return r.isWanted && r.rules != nil })
	if !hasExpectations {
		// Then it takes values that were seen to flow, and no doubt about any record.
		flows := slices.ContainsFunc(records, func(r *recordEvidence) bool { return r.isRelevant && r.newValues > 0 })
		return flows && len(open) == 0
	}
	// The expectations of other records do not vouch for a silent source or link.
	return !slices.ContainsFunc(open, func(q *openQuestion) bool {
		return q.record.rules == nil && q.record.isEntryPoint() && q.record.canDetectSilence()
	})
}

// addFault adds a finding, and the records that it affects.
func (a *assessment) addFault(f *draftFinding, affected []string) {
	isWanted := func(key string) bool { return a.judge.byKey[key] != nil && a.judge.byKey[key].isWanted }
	for _, key := range affected {
		a.explained[key] = true
	}
	f.affected = affected
	f.isWanted = f.isWanted || isWanted(f.RecordKey) || slices.ContainsFunc(affected, isWanted)
	a.faults = append(a.faults, f)
	a.atFault[f.faultKey()] = true
}

// addRootCause adds a finding after which nothing more is said of the records that it affects.
func (a *assessment) addRootCause(f *draftFinding, affected []string) {
	a.addFault(f, affected)
	for _, key := range affected {
		a.causes[key] = cmp.Or(a.causes[key], f)
	}
}

// shownFaults returns one finding for each root cause, worst first.
func (a *assessment) shownFaults() []*draftFinding {
	shown := slices.DeleteFunc(slices.Clone(a.faults), func(f *draftFinding) bool { return f.isMerged || !f.isWanted })
	slices.SortStableFunc(shown, func(a, b *draftFinding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.weight, a.weight))
	})
	return shown
}

func (a *assessment) report() Report {
	report := NewReport()
	for _, f := range a.shownFaults() {
		report.AddFinding(f.worded())
	}
	report.Findings = append(report.Findings, a.remarkFindings()...)
	a.addUnjudged(&report)
	return report
}

// addUnjudged adds to a report what could not be judged, and how long it would take to.
func (a *assessment) addUnjudged(report *Report) {
	open := a.openQuestions()
	report.Unchecked = slices.Concat(report.Unchecked, a.limits, wordQuestions(open))
	if a.limitsMatter || slices.ContainsFunc(open, func(q *openQuestion) bool { return q.isDecisive }) {
		report.Status = max(report.Status, Unknown)
	}
	report.ExtraWait = a.confirmWait
	for _, q := range open {
		report.ExtraWait = max(report.ExtraWait, q.extraWait)
	}
}

func everyRecord(*recordEvidence) bool { return true }

// downstream returns the records derived from one, nearest first. It does not go past a record that fails the test.
func (a *assessment) downstream(from *recordEvidence, passes func(*recordEvidence) bool) []string {
	keys, visited := []string{from.key}, map[string]bool{from.key: true}
	for i := 0; i < len(keys); i++ {
		for _, key := range a.judge.structure.Graph.Derived(keys[i]) {
			derived := a.judge.byKey[key]
			if derived != nil && !visited[key] && passes(derived) {
				visited[key] = true
				keys = append(keys, key)
			}
		}
	}
	return keys[1:]
}

// starvedBy returns the records that get nothing new because a silent one does not.
func (a *assessment) starvedBy(silent *recordEvidence) []string {
	silence := silent.silence(a.now)
	return a.downstream(silent, func(r *recordEvidence) bool {
		return r.newValues == 0 || silence > 0 && r.silence(a.now) >= silence/2
	})
}

// whichStarves words the records that get nothing, as the end of a clause.
func whichStarves(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return ", which starves " + fault.Join(keys, keysShown)
}

// formatRate keeps two digits of a small number and all of a large one.
func formatRate(perSecond float64) string {
	if perSecond < 10 {
		return strconv.FormatFloat(perSecond, 'g', 2, 64) + "/s"
	}
	return strconv.FormatFloat(perSecond, 'f', 0, 64) + "/s"
}

func roughly(length time.Duration) string { return timespec.FormatRoughLength(length) }
