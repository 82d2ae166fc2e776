package health

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/rows"
)

// setRules picks the expectations that are about the record. A holds that it had before keeps its evidence.
func (r *recordEvidence) setRules(all expect.Rules) {
	r.rules = all.Covering(r.key)
	var conditions []*condition
	for _, rule := range r.rules {
		if !rule.Holds.IsZero() {
			c := cmp.Or(r.conditionOf(rule), &condition{})
			c.rule = rule
			c.fields = r.fieldNames(rule.Holds.Fields())
			conditions = append(conditions, c)
		}
	}
	r.conditions = conditions
	r.varies = variesFieldsOf(r.rules)
}

// fieldNames returns the paths sorted and once each, without the key by which one may name the record.
func (r *recordEvidence) fieldNames(paths []rows.Path) (names []string) {
	for _, path := range paths {
		names = append(names, strings.TrimPrefix(path.Field(), r.key+"."))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// setRules replaces the expectations at a time, and holds the values that are in force to them.
func (j *Judge) setRules(rules expect.Rules, at time.Time) {
	j.evaluateJoints()
	j.options.Rules = rules
	for _, r := range j.records {
		r.setRules(rules)
		r.forgetOtherConditions()
	}
	j.arrangeJoints()
	for _, r := range j.records {
		if r.hasKnownValue {
			j.applyRules(r, at, false)
		}
	}
}

// forgetOtherConditions drops the state of the expectations that the record no longer has.
func (r *recordEvidence) forgetOtherConditions() {
	maps.DeleteFunc(r.state.Conditions, func(id string, _ ConditionState) bool {
		return r.conditionOf(&expect.Rule{ID: id}) == nil
	})
}

// inspect holds a value to its record's expectations. A value that an earlier observation saw too is not new.
func (j *Judge) inspect(r *recordEvidence, value json.RawMessage, at time.Time, isNew bool) {
	r.value = value
	r.valueAt = at
	r.hasKnownValue = true
	r.holdsAgainAt = time.Time{}
	j.applyRules(r, at, isNew)
}

func (j *Judge) applyRules(r *recordEvidence, at time.Time, isNew bool) {
	if !r.needsValues() {
		return
	}
	r.valuesJudged++
	for _, c := range r.conditions {
		j.testCondition(r, c, r.value, at)
	}
	j.setInJoints(r, at)
	for _, f := range r.varies {
		j.trackField(r, f, at, isNew)
	}
}

// checkValues returns the faults in a record's values. One look gives the worst alone. Over a longer time
// each field has its own, or else a weak battery that is left for weeks would hide that the fridge is warm.
func (a *assessment) checkValues(r *recordEvidence) (faults []*draftFinding) {
	add := func(found *draftFinding, fields string) {
		if found == nil {
			return
		}
		if !a.judge.options.IsOneLook {
			found.fields = fields
		}
		a.atFault[found.faultKey()] = true
		i := slices.IndexFunc(faults, func(other *draftFinding) bool { return other.fields == found.fields })
		switch {
		case i < 0:
			faults = append(faults, found)
		case found.Kind == faults[i].Kind && found.Severity > faults[i].Severity:
			faults[i] = found
		default:
			faults[i].raise(found.Severity) // a bad value is often frozen too, so it stands for both
		}
	}
	for _, c := range r.conditions {
		add(a.checkCondition(r, c), strings.Join(c.fields, ", "))
	}
	for _, f := range r.varies {
		for _, rule := range f.rules {
			add(a.checkVaries(r, rule, f), f.name)
		}
	}
	if r.needsValues() && (r.lost > 0 || a.judge.lostAny) {
		a.addUnchecked(r, "some values of %s, which came too fast to be read")
	}
	if r.needsValues() && r.hadGap && r.isFollowed && !a.judge.continuous {
		a.addUnknown(r, "some values of %s: "+r.whyUnfollowed)
	}
	a.remarkOnGauges(r)
	return faults
}

// addMisfit notes that an expectation cannot be applied to a record's values, as when it names a field that they lack.
func (a *assessment) addMisfit(r *recordEvidence, rule *expect.Rule, cause error) {
	a.addUnknown(r, "whether %s meets "+rule.Place+": "+fault.Full(cause))
}

// awaitValues notes that a question takes that many values, which have not come.
func (a *assessment) awaitValues(r *recordEvidence, format string, values int) {
	if !r.isFollowed {
		a.addUnknown(r, format+": "+a.judge.whyUnseen(r))
		return
	}
	if r.isQuiet() && r.doubt == "" {
		return // it has given no value, and need not
	}
	length := shortWait
	for _, rule := range r.rules {
		length = max(length, time.Duration(values)*rule.Every)
	}
	why := cmp.Or(r.doubt, "too few values came; look for longer, or set quiet if that is normal")
	a.addUnknown(r, format+": "+why).extraWait = a.remainingOf(length)
}
