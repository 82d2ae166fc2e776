package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/rows"
)

const whetherFrozen = "whether a field of %s is frozen"

// variesField is a field that must not freeze, and the expectations that say so.
type variesField struct {
	name  string
	path  rows.Path
	rules expect.Rules
	// wasFound is set once a value has had the field. Until then, whyMissing says why the first did not.
	wasFound   bool
	whyMissing error
}

// variesFieldsOf returns each field of the rules once.
func variesFieldsOf(rules expect.Rules) (fields []*variesField) {
	for _, rule := range rules {
		for _, path := range rule.Varies {
			name := path.Field()
			if i := slices.IndexFunc(fields, func(f *variesField) bool { return f.name == name }); i >= 0 {
				fields[i].rules = append(fields[i].rules, rule)
			} else {
				fields = append(fields, &variesField{name: name, path: path, rules: expect.Rules{rule}})
			}
		}
	}
	return fields
}

// trackField takes a field of the record's latest value.
func (j *Judge) trackField(r *recordEvidence, f *variesField, at time.Time, isNew bool) {
	value := gjson.ParseBytes(r.value)
	field, _ := f.path.InRow(value) // a failure leaves no field
	if !field.Exists() {
		if !f.wasFound && f.whyMissing == nil {
			f.whyMissing = cmp.Or(f.path.InSomeRow(slices.Values([]gjson.Result{value})), fault.Invalid("no value has it"))
		}
		return
	}
	f.wasFound = true
	before := r.state.Fields[f.name]
	if !isNew && before.Digest == digest(field.Raw) {
		return
	}
	after := r.addFieldValues(f.name, field.Raw, at, 1)
	for _, rule := range f.rules {
		if before.isFrozen(rule) != after.isFrozen(rule) {
			j.verdictChanged = true
		}
	}
}

// addFieldValues takes that many equal values of a field in a row, and returns its new state.
func (r *recordEvidence) addFieldValues(name, text string, at time.Time, count int) FieldState {
	if r.state.Fields == nil {
		r.state.Fields = map[string]FieldState{}
	}
	if r.fieldChanged == nil {
		r.fieldChanged = map[string]bool{}
	}
	field := r.state.Fields[name]
	changed := field.add(text, at)
	field.Same += count - 1
	r.state.Fields[name] = field
	// The first value of an observation may differ from one that was seen long ago, which does not show that it varies now.
	changedBefore, wasSeen := r.fieldChanged[name]
	if !changedBefore {
		r.fieldChanged[name] = changed && wasSeen
	}
	return field
}

func (f FieldState) isFrozen(rule *expect.Rule) bool {
	return f.Same >= expect.FrozenValues && f.Last.Sub(f.First) >= rule.FrozenAfter
}

func (a *assessment) checkVaries(r *recordEvidence, rule *expect.Rule, f *variesField) *draftFinding {
	if !f.wasFound && f.whyMissing != nil {
		a.addMisfit(r, rule, f.whyMissing)
		return nil
	}
	name := f.name
	tracked := name
	if _, hasGauge := r.state.Gauges[name]; hasGauge && !r.isFollowed {
		tracked = gaugeField(name)
	}
	field := r.state.Fields[tracked]
	changedNow, seenNow := r.fieldChanged[tracked]
	if field.isFrozen(rule) && (seenNow || r.value != nil) {
		return newBreach(rule, FrozenValue, r.key, field.First, "%s has stayed the same for %d values in %s, against varies (%s)",
			name, field.Same, roughly(field.Last.Sub(field.First)), rule.Place)
	}
	if changedNow || a.judge.goesOn && seenNow {
		return nil
	}
	timeToFreeze := max(rule.FrozenAfter, expect.FrozenValues*r.state.Pace.period())
	if !field.Changed.IsZero() && r.state.Seen.Sub(field.Changed) <= timeToFreeze {
		// It changed so lately that it cannot be frozen yet. If the answer is near, it is worth waiting for.
		if rule.FrozenAfter <= shortWait && r.newValues > 1 {
			a.waitLonger(r, shortWait)
		}
		return nil
	}
	if r.newValues < 2 || a.judge.options.ListingOnly || !r.isFollowed && !seenNow {
		a.awaitValues(r, whetherFrozen, 2)
		return nil
	}
	// Values come and the field stays the same, but not yet for long enough.
	period := a.window.length / time.Duration(r.newValues)
	q := a.needsLonger(r, whetherFrozen, max(rule.FrozenAfter, expect.FrozenValues*period)+period)
	q.isDecisive = true
	if r.silence(a.now) < shortWait {
		q.extraWait = max(a.remainingOf(q.needed), time.Second)
	}
	return nil
}
