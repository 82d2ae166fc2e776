package analysis

import (
	"slices"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
)

// judge says what the evidence so far shows. It changes none of it, so a look can go on afterwards.
func (l *look) judge() *report {
	r := &report{look: l, mentions: map[*remark][]mention{}, explained: map[string]bool{}, causes: map[string]*finding{}}
	compared := l.before.asked.Before(l.after.asked) && unbroken(l.before, l.after)
	if compared {
		r.window = newWindow(l.before, l.after, l.graph, l.traits.Board)
	} else {
		r.window = newWindow(l.after, l.after, l.graph, l.traits.Board)
	}
	for _, f := range r.flows {
		if f.Counters.Produced == 0 && f.Buffer != aimx.Mailbox && !l.byKey[f.Key].quiet() {
			r.remark(neverWritten, f.Key, "")
		}
		if compared {
			r.checkConsumers(f)
		}
	}
	// A transform that does not read has by now been reported at its input.
	for _, f := range l.feeds {
		r.checkFeed(f)
		if counters := r.flowOf[f.record.Key]; counters != nil && compared {
			r.checkTransform(counters)
		}
	}
	r.checkPresence()
	r.adviseOnLinks()
	r.noteLimits(compared)
	return r
}

// checkFeed gives a record one fault at most, and none if one upstream stands for it.
func (r *report) checkFeed(f *feed) {
	key := f.record.Key
	silent, wrong := r.lapseOf(f), r.checkContents(f)
	severity := warning
	if silent != nil {
		severity = silent.severity
	}
	if wrong != nil {
		severity = min(severity, wrong.Severity)
	}
	switch {
	case r.causes[key] != nil:
	case silent != nil:
		r.blameSilence(f, silent)
	case wrong != nil:
		derived := r.reach(key, func(*feed) bool { return true })
		wrong.Message += affecting(derived)
		r.cause(wrong, append(derived, key))
	default:
		return
	}
	r.causes[key].raise(severity)
}

// checkPresence finds the expectations that match no record.
func (r *report) checkPresence() {
	keys := make([]string, len(r.feeds))
	for i, f := range r.feeds {
		keys[i] = f.record.Key
	}
	found := map[string]*finding{}
	for _, rule := range r.rules {
		switch {
		case rule.Optional || slices.ContainsFunc(keys, rule.Covers):
		case found[rule.Record] != nil:
			found[rule.Record].raise(rule.Severity)
		default:
			missing := newFinding(rule.Severity, "missing_record", rule.Record, 0, "no record matches %s, which %s expects; %s",
				fault.Quote(rule.Record), rule.Place, fault.Suggest(rule.Record, keys, "records"))
			missing.shown = strings.Contains(rule.Record, r.RecordKey)
			found[rule.Record] = missing
			r.fault(missing, nil)
		}
	}
}

// noteLimits says what the instance's build, or the way to it, keeps from being judged.
func (r *report) noteLimits(compared bool) {
	switch {
	case r.noCounters != "":
		r.limits = append(r.limits, r.noCounters)
		// Short of expectations, ok takes feeds that were all seen to flow.
		expected := slices.ContainsFunc(r.feeds, func(f *feed) bool { return f.wanted && f.rules != nil })
		flows := slices.ContainsFunc(r.feeds, func(f *feed) bool { return f.relevant && f.fresh > 0 })
		// Expectations of other records do not vouch for a silent feed.
		unexplained := slices.ContainsFunc(r.open(), func(q *question) bool {
			f := r.byKey[q.key]
			return !expected || f.rules == nil && f.root() && f.sensed()
		})
		r.unsure = !expected && !flows || unexplained
	case !compared && len(r.flows) > 0:
		r.limits = append(r.limits, "the consumers: a quick look needs an earlier one of the same run to compare with")
		r.unsure = true
	case r.lacksTimings():
		r.limits = append(r.limits, "which stage is slow, and the period of a source: "+r.getTimings)
	}
	if r.noCounters == "" && r.graph.Nodes == nil && len(r.feeds) > 0 {
		r.limits = append(r.limits, "transforms, and which record starves which: this endpoint gives no graph")
	}
}

// reach returns the records derived from key, nearest first, as far as they pass.
func (l *look) reach(key string, passes func(*feed) bool) []string {
	keys, seen := []string{key}, map[string]bool{key: true}
	for i := 0; i < len(keys); i++ {
		for _, derived := range l.graph.Derived(keys[i]) {
			if f := l.byKey[derived]; f != nil && !seen[derived] && passes(f) {
				seen[derived], keys = true, append(keys, derived)
			}
		}
	}
	return keys[1:]
}

// starved returns the records that get nothing new once key does not.
func (l *look) starved(key string) []string {
	silence := l.byKey[key].Silence()
	return l.reach(key, func(f *feed) bool { return f.fresh == 0 || silence > 0 && f.Silence() >= silence/2 })
}
