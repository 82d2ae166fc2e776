package tail

import (
	"errors"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// patience is how long values may all lack a field of --where before that is said.
const patience = 2 * time.Second

// filter applies --where to a line's own members, and over them the fields of its value.
type filter struct {
	call  *pipeline.Call
	where pipeline.Predicate
	say   func(string)

	// misfit is why no value so far could match, from when.
	misfit       error
	since        time.Time
	fits, failed bool
}

func newFilter(c *pipeline.Call, where pipeline.Predicate, say func(string)) *filter {
	return &filter{call: c, where: where, say: say}
}

func (f *filter) passes(instance string, e aimx.Event) bool {
	if f.where.IsZero() {
		return true
	}
	row := jsonLine(instance, e)
	if value := gjson.ParseBytes(e.Data); value.IsObject() {
		row = rawjson.Merge(gjson.Parse(row), value)
	}
	if !f.fits {
		f.checkFit(e.At, f.where.Fits([]byte(row)))
	}
	matches, err := f.where.Matches(f.call, []byte(row))
	if err != nil && !f.failed {
		f.failed = true
		f.say("--where cannot judge a value of " + e.Key + ", and such values are left out: " + withHint(err))
	}
	return matches
}

func (f *filter) checkFit(at time.Time, misfit error) {
	f.misfit, f.fits = misfit, misfit == nil
	if f.since.IsZero() {
		f.since = at
	}
	if at.Sub(f.since) > patience {
		f.warn()
	}
}

// warn says once that silence is for want of a field.
func (f *filter) warn() {
	if f.misfit != nil {
		f.say("--where fits no value so far: " + withHint(f.misfit))
		f.misfit, f.fits = nil, true
	}
}

func withHint(err error) string {
	if e, ok := errors.AsType[*pipeline.Error](err); ok && e.Hint != "" {
		return e.Message + "; " + e.Hint
	}
	return err.Error()
}
