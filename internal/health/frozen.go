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

// trackFields takes a value's fields that must not freeze.
func (j *Judge) trackFields(r *record, at time.Time, isNew bool) {
	frozenBefore := r.countFrozen()
	var tracked []string
	for _, rule := range r.rules {
		for _, path := range rule.Varies {
			if !slices.Contains(tracked, path.Field()) {
				tracked = append(tracked, path.Field())
				r.trackField(path, gjson.ParseBytes(r.value), at, isNew)
			}
		}
	}
	if r.countFrozen() != frozenBefore {
		j.verdictChanged = true
	}
}

func (r *record) trackField(path rows.Path, value gjson.Result, at time.Time, isNew bool) {
	name := path.Field()
	if r.fieldMissing == nil {
		r.fieldMissing = map[string]error{}
	}
	field, _ := path.InRow(value) // a failure leaves no field
	if !field.Exists() {
		if _, wasLookedFor := r.fieldMissing[name]; !wasLookedFor {
			r.fieldMissing[name] = cmp.Or(path.InSomeRow(slices.Values([]gjson.Result{value})), fault.Invalid("no value has it"))
		}
		return
	}
	r.fieldMissing[name] = nil
	if isNew || r.state.Fields[name].Digest != digest(field.Raw) {
		r.addFieldValues(name, field.Raw, at, 1)
	}
}

// addFieldValues takes that many equal values of a field in a row.
func (r *record) addFieldValues(name, text string, at time.Time, count int) {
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
	r.fieldChanged[name] = changedBefore || changed && wasSeen
}

func (f FieldState) isFrozen(rule *expect.Rule) bool {
	return f.Same >= expect.FrozenValues && f.Last.Sub(f.First) >= rule.FrozenAfter
}

func (r *record) countFrozen() (count int) {
	for _, rule := range r.rules {
		for _, path := range rule.Varies {
			if r.state.Fields[path.Field()].isFrozen(rule) {
				count++
			}
		}
	}
	return count
}

func (a *assessment) checkVaries(r *record, rule *expect.Rule, name string) *finding {
	if r.fieldMissing[name] != nil {
		a.addUnknown(r, "whether %s meets "+rule.Place+": "+fault.Full(r.fieldMissing[name]))
		return nil
	}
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
	if changedNow || a.judge.continuous && seenNow {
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
