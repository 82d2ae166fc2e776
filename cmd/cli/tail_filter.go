package cli

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/expr"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/sample"
)

// warnAfter is how long all values may lack a field of --where before the user is told.
const warnAfter = 2 * time.Second

// tailFilter applies --where to the members of a printed line, and over them the fields of its value.
type tailFilter struct {
	where expr.Condition
	say   func(string)

	// misfit is why none of the values since firstAt could match. It no longer matters once one has fitted.
	misfit            error
	firstAt           time.Time
	fitted, hasFailed bool
}

func (f *tailFilter) passes(e sample.Event) bool {
	if f.where.IsZero() || e.Gap != nil {
		return true
	}
	row := render.EventJSON(e, time.UTC)
	if value := gjson.ParseBytes(e.Data); value.IsObject() {
		row = rawjson.Merge(gjson.Parse(row), value)
	}
	if !f.fitted {
		f.checkFit(e.At, []byte(row))
	}
	// The values that come with a signal are still judged, so the command's context is not used.
	matches, err := f.where.Matches(context.Background(), []byte(row))
	if err != nil && !f.hasFailed {
		f.hasFailed = true
		f.say("--where cannot judge a value of " + e.Key + ", and such values are left out: " + fault.Full(err))
	}
	return matches
}

func (f *tailFilter) checkFit(at time.Time, row []byte) {
	f.misfit = f.where.Fits(row)
	f.fitted = f.misfit == nil
	if f.firstAt.IsZero() {
		f.firstAt = at
	}
	if at.Sub(f.firstAt) > warnAfter {
		f.warn()
	}
}

// warn says once that nothing is printed because the values lack a field.
func (f *tailFilter) warn() {
	if f.misfit != nil {
		f.say("--where fits no value so far: " + fault.Full(f.misfit))
		f.misfit, f.fitted = nil, true
	}
}
