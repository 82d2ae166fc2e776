package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/pipeline"
)

const (
	// confirmed is how long a thorough look waits before it calls a feed silent by its pace alone.
	confirmed = 3 * time.Second
	// A pace seen for less than settledPace counts only if the record's count since the start agrees.
	settledPace = time.Minute
	// lifeValues since the start give a pace of their own, where the time of the last is known.
	lifeValues = 50
	// A silent link of no known pace is not ok if it has had usedValues, or owes owedValues at its average since the start.
	usedValues, owedValues = 20, 5
)

const paceUnknown = "whether %s stopped: nothing came; set every or quiet in " + expect.Path

// lapse is a silence that is too long.
type lapse struct {
	kind, severity  string
	silence, period time.Duration
	// against is what it was measured by.
	against string
	// ended is set if values have come since, and inferred if only the feed's own past speaks against it.
	ended, inferred bool
}

// lapseOf judges a record's silence by its expectations, else its source's timings, else its pace in earlier looks.
func (r *report) lapseOf(f *feed) *lapse {
	if f.quiet() {
		return nil
	}
	if slices.ContainsFunc(f.rules, func(rule *expect.Rule) bool { return rule.Every > 0 }) {
		return r.expectedLapse(f)
	}
	if found, judged := r.sourceLapse(f); judged {
		return found
	}
	if !f.root() && (!f.written() || f.record.Buffer == aimx.Mailbox) {
		return nil
	}
	return r.pacedLapse(f)
}

func (r *report) expectedLapse(f *feed) (worst *lapse) {
	for _, rule := range f.rules {
		found := r.checkEvery(f, rule)
		if found != nil && (worst == nil || found.severity < worst.severity) {
			worst = found
		}
	}
	return worst
}

func (r *report) checkEvery(f *feed, rule *expect.Rule) *lapse {
	key, every := f.record.Key, rule.Every
	found := &lapse{kind: "silent_record", severity: rule.Severity, silence: f.Silence(), period: cmp.Or(f.Pace.Period(), every),
		against: fmt.Sprintf("every = %s (%s)", every, rule.Place)}
	heard := !f.Heard.IsZero() && f.Seen.Sub(f.Heard) <= every
	switch {
	case every == 0:
	case f.sensed() && f.Silence() > every:
		return found
	case f.sensed() && f.gap > every:
		found.silence, found.ended = f.gap, true
		return found
	case heard || f.fresh > 0 && (r.manner == quick || f.Silence() == 0):
		// One value shows that it lives, and only a second that it keeps the time.
		if f.fresh < 2 && every <= patient {
			r.cannot(key, "").more = 2*every - r.atLeast
		}
	case f.sensed():
		q := r.needs(key, "whether %s keeps its every", every+time.Millisecond)
		q.more, q.decisive = every-f.Silence()+time.Millisecond, true
	default:
		q := r.cannot(key, "whether %s keeps its every: "+r.whyUnsensed(f))
		q.decisive = true
		if f.followed {
			q.more = every - r.atLeast
		}
	}
	return nil
}

func (r *report) whyUnsensed(f *feed) string {
	switch {
	case r.manner == quick:
		return "a quick look reads no value"
	case f.record.Buffer == aimx.Mailbox:
		return "following a mailbox would take its messages"
	case f.record.Buffer != aimx.Ring && f.record.Buffer != aimx.SingleLatest && !f.followed && f.unread == "":
		return "its buffer is of an unknown kind, and may be a mailbox"
	case r.sparesSlots() && f.rules == nil:
		return "a board's record is followed only if an expectation names it"
	}
	return cmp.Or(f.unread, f.doubt, "it was not followed; name it in "+expect.Path)
}

func (r *report) pacedLapse(f *feed) *lapse {
	key := f.record.Key
	period, wait := r.pace(f)
	switch {
	case !f.sensed() && f.fresh == 0 && f.root():
		r.cannot(key, sourceTooSlow+": "+r.whyUnsensed(f))
	case !f.sensed():
	case period > 0 && f.Silence() >= wait:
		r.confirm = max(r.confirm, confirmed-f.Silence())
		return &lapse{kind: "silent_record", severity: warning, silence: f.Silence(), period: period, inferred: true,
			against: "its earlier pace of one every " + short(period)}
	case f.fresh > 0 && (period == 0 || f.Silence() < 2*period):
	case period > 0:
		q := r.needs(key, sourceTooSlow, wait)
		if f.fresh == 0 && wait-f.Silence() <= patient {
			q.more = wait - f.Silence() // the silence may have begun before the look, or a moment into it
		}
	case f.origin() == "link":
		q := r.cannot(key, paceUnknown)
		q.detail, q.decisive = f.address(), r.usedToFlow(f)
		if q.decisive && !r.owes(f) || !f.counted() && !f.stamped() && f.rules == nil {
			q.more = patient - r.atLeast // it may only be slow
		}
	case f.origin() == "source":
		q := r.cannot(key, paceUnknown)
		if !f.counted() {
			q.more = patient - r.atLeast
		}
	}
	return nil
}

// pace returns a feed's usual time between values and the silence that is out of character, or zeros.
func (r *report) pace(f *feed) (period, wait time.Duration) {
	life := r.lifePeriod(f)
	wait, known := f.Pace.Patience()
	// A few looks may have met one burst of a feed that is mostly idle.
	if known && (f.Pace.Flowed >= settledPace || life <= 4*f.Pace.Period()) {
		return f.Pace.Period(), wait
	}
	if f.root() && f.stamped() && f.Count >= lifeValues && life*time.Duration(f.Count) >= confirmed {
		return life, max(20*life, 3*f.Pace.Pause, confirmed)
	}
	return 0, 0
}

// lifePeriod is the mean time between a record's values from the start to its last, or 0 if that is unknown.
func (r *report) lifePeriod(f *feed) time.Duration {
	life := r.age - f.Silence()
	if f.stamped() {
		life = f.Stamp.Sub(f.created)
	}
	if f.Count == 0 || life <= 0 {
		return 0
	}
	return life / time.Duration(f.Count)
}

// usedToFlow reports whether a feed's count since the start makes its silence suspicious, though it proves nothing.
func (r *report) usedToFlow(f *feed) bool { return f.Count >= usedValues || r.owes(f) }

func (r *report) owes(f *feed) bool {
	life := r.lifePeriod(f)
	return life > 0 && f.Count >= owedValues && f.Silence() >= owedValues*life
}

func (f *feed) address() string { return f.node.Origin.Field("address") }

// blameSilence reports a lapse at the record where the values stop.
func (r *report) blameSilence(late *feed, l *lapse) {
	root := late
	for input := r.silentInput(root, l); input != nil && r.causes[root.record.Key] == nil; input = r.silentInput(root, l) {
		root = input
	}
	key := root.record.Key
	if earlier := r.causes[key]; earlier != nil {
		r.causes[late.record.Key] = earlier
		earlier.shown = earlier.shown || late.wanted
		return
	}
	what := fmt.Sprintf("gave nothing in %s against %s", short(l.silence), l.against)
	switch {
	case l.ended:
		what = fmt.Sprintf("paused for %s against %s", short(l.silence), l.against)
	case root != late:
		what += " for " + late.record.Key
	}
	found := newFinding(l.severity, l.kind, key, 1/max(l.period.Seconds(), 1e-9), "%s %s%s", r.producerLabel(root), what, starving(r.starved(key)))
	switch {
	case root.origin() == "link":
		found.inferred = l.inferred
		r.silentLinks = append(r.silentLinks, found)
	case root.origin() == "source":
		found.Message += ": check whether its task ended or blocks"
	case root.node.Inputs() != nil:
		found.Message += ": check its logic against the latest input"
	default:
		found.Message += ": check what writes it"
	}
	r.cause(found, append(r.reach(key, func(*feed) bool { return true }), key))
}

// silentInput returns an input that accounts for a transform's lapse.
func (r *report) silentInput(f *feed, l *lapse) *feed {
	inputs := slices.DeleteFunc(r.inputs(f), func(input *feed) bool {
		silence := input.Silence()
		if l.ended {
			silence = input.gap
		}
		return !input.sensed() || silence < l.silence/2
	})
	if len(inputs) == 0 {
		return nil
	}
	// Of a join's inputs, one that is quiet by nature is the last to suspect.
	return inputs[max(slices.IndexFunc(inputs, func(input *feed) bool { return !input.quiet() }), 0)]
}

func (r *report) producerLabel(f *feed) string {
	if f.origin() == "link" {
		return "the link from " + cmp.Or(f.address(), "outside")
	}
	kind := map[string]string{"source": "source", "transform": "transform", "transform_join": "transform"}[f.origin()]
	if stage, ok := findStage(f.record.Stages(), kind, 0); ok {
		return stageLabel(stage)
	}
	return "the " + cmp.Or(kind, "record")
}

func affecting(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return "; the fault also reaches " + pipeline.Join(keys, namesShown)
}
