package analysis

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/rows"
	"aimpipe/ops/internal/track"
)

// contents is what a look has found in one record's values.
type contents struct {
	// read counts the values inspected, and lost those that could not be.
	read, lost uint64
	holds      map[*expect.Rule]*tally
	// changed holds the fields that changed within the look, and lacking why a field was in no value.
	changed map[string]bool
	lacking map[string]error
}

// tally is how the values have met one condition.
type tally struct {
	passed, failed, misfits int
	// example is the last value that did not pass, and misfit why the condition could not be applied to one.
	example string
	misfit  error
	// fitted is set once a value has had every field that the condition names.
	fitted bool
}

func (c *contents) tally(rule *expect.Rule) *tally {
	if c.holds == nil {
		c.holds = map[*expect.Rule]*tally{}
	}
	if c.holds[rule] == nil {
		c.holds[rule] = &tally{}
	}
	return c.holds[rule]
}

// inspect holds a value to its record's rules. One that the last look saw too is not fresh.
func (l *look) inspect(f *feed, value aimx.Value, fresh bool) {
	if !f.readsValues() {
		return
	}
	f.read++
	row, noted := gjson.ParseBytes(value.Data), map[string]bool{}
	for _, rule := range f.rules {
		if !rule.Holds.IsZero() {
			l.test(f.tally(rule), rule, value.Data)
		}
		for _, path := range rule.Varies {
			if name := path.Field(); !noted[name] {
				noted[name] = true
				f.noteField(path, row, value.At, fresh)
			}
		}
	}
}

func (l *look) test(t *tally, rule *expect.Rule, value []byte) {
	holds, err := rule.Holds.Matches(l.call, value)
	if err == nil && (!holds || !t.fitted) {
		err = rule.Holds.Fits(value)
		t.fitted = t.fitted || err == nil
	}
	t.misfit = cmp.Or(err, t.misfit)
	switch {
	case holds:
		t.passed++
		return
	case err != nil:
		t.misfits++
	default:
		t.failed++
	}
	t.example = fault.Clip(string(value), 120)
}

func (f *feed) noteField(path rows.Path, row gjson.Result, at time.Time, fresh bool) {
	name := path.Field()
	if f.lacking == nil {
		f.lacking = map[string]error{}
	}
	value, _ := path.InRow(row) // a failure leaves no value
	if value.Exists() {
		f.lacking[name] = nil
	} else if _, looked := f.lacking[name]; !looked {
		f.lacking[name] = cmp.Or(path.InSomeRow(func(yield func(gjson.Result) bool) { yield(row) }), fault.Invalid("no value has it"))
	}
	if field := f.Fields[name]; value.Exists() && (fresh || field.Digest != track.Digest(value.Raw)) {
		f.trackField(name, value.Raw, at, 1)
	}
}

// trackField takes that many values in a row of a field.
func (f *feed) trackField(name, text string, at time.Time, values int) {
	if f.Fields == nil {
		f.Fields = map[string]track.Field{}
	}
	if f.changed == nil {
		f.changed = map[string]bool{}
	}
	field := f.Fields[name]
	changed := field.Note(text, at)
	field.Same += values - 1
	_, inLook := f.changed[name] // the first may differ from that of a look long ago
	f.changed[name] = f.changed[name] || changed && inLook
	f.Fields[name] = field
}

// checkContents returns the first fault in a record's values, at the severity of the worst. A bad value is often frozen too.
func (r *report) checkContents(f *feed) (first *finding) {
	add := func(found *finding) {
		if found != nil {
			first = cmp.Or(first, found)
			first.raise(found.Severity)
		}
	}
	for _, rule := range f.rules {
		if !rule.Holds.IsZero() {
			add(r.checkHolds(f, rule))
		}
	}
	for _, rule := range f.rules {
		for _, path := range rule.Varies {
			add(r.checkVaries(f, rule, path.Field()))
		}
	}
	if (f.lost > 0 || r.lostAny) && f.readsValues() {
		r.cannot(f.record.Key, "some values of %s, which came too fast to be read")
	}
	r.checkGauges(f)
	return first
}

func (r *report) checkHolds(f *feed, rule *expect.Rule) *finding {
	key, t := f.record.Key, cmp.Or(f.holds[rule], &tally{})
	switch {
	case t.failed > 0 || t.misfits > 0 && t.passed > 0:
		return newFinding(rule.Severity, "bad_value", key, 0, "%s breaks %s (%s), as %d of %d values did",
			t.example, rule.HoldsText, rule.Place, t.failed+t.misfits, t.failed+t.misfits+t.passed)
	case t.misfit != nil && (t.misfits > 0 || !t.fitted):
		r.cannot(key, "whether %s meets "+rule.Place+": "+wording(t.misfit)).decisive = true
	case t.passed == 0:
		r.awaitValues(f, "whether the values of %s are good", 1)
	}
	return nil
}

func (r *report) checkVaries(f *feed, rule *expect.Rule, name string) *finding {
	key, tracked := f.record.Key, name
	if _, gauged := f.Gauges[name]; gauged && !f.followed {
		tracked = gaugeField(name)
	}
	field := f.Fields[tracked]
	still := field.Last.Sub(field.First)
	_, seenNow := f.changed[tracked]
	lately := !field.Changed.IsZero() && f.Seen.Sub(field.Changed) <= max(rule.FrozenAfter, expect.FrozenValues*f.Pace.Period())
	const question = "whether a field of %s is frozen"
	switch {
	case f.lacking[name] != nil:
		r.cannot(key, "whether %s meets "+rule.Place+": "+wording(f.lacking[name])).decisive = true
	case field.Same >= expect.FrozenValues && still >= rule.FrozenAfter && (seenNow || f.read > 0):
		return newFinding(rule.Severity, "frozen_value", key, 0, "%s has stayed the same for %d values in %s, against varies (%s)",
			name, field.Same, short(still), rule.Place)
	case f.changed[tracked]:
	case lately:
		if rule.FrozenAfter <= patient && f.fresh > 1 {
			r.cannot(key, "").more = patient - r.atLeast // it has not changed in this look, and the answer is near
		}
	case f.fresh > 1 && r.manner != quick && (f.followed || seenNow):
		q := r.needs(key, question, max(rule.FrozenAfter, r.length*expect.FrozenValues/time.Duration(f.fresh))+r.length/time.Duration(f.fresh))
		q.decisive = true
		if f.Silence() < patient {
			q.more = max(q.needed-r.atLeast, time.Second)
		}
	default:
		r.awaitValues(f, question, 2)
	}
	return nil
}

// awaitValues notes that a question takes that many values, which have not come.
func (r *report) awaitValues(f *feed, question string, values int) {
	key := f.record.Key
	switch {
	case !f.followed:
		r.cannot(key, question+": "+r.whyUnsensed(f)).decisive = r.manner != quick
	case f.quiet() && f.doubt == "":
	default:
		wait := patient
		for _, rule := range f.rules {
			wait = max(wait, time.Duration(values)*rule.Every)
		}
		q := r.cannot(key, question+": "+cmp.Or(f.doubt, "too few values came; look for longer, or set quiet if that is normal"))
		q.more, q.decisive = wait-r.atLeast, true
	}
}
