package timeops

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

// keptRowBytes is what a row of a result costs beyond its text.
const keptRowBytes = 32

// A rowFormat makes samples the rows of watch or history.
type rowFormat struct {
	zone *time.Location
	// timed is the param of that name, and several is set if the op may read more than one record.
	timed, several bool
	// needsTime is set if the rows are for a table, or the step's clauses name at.
	needsTime bool
	// timesAreImplied is set if the rows are timed although the params do not say so.
	timesAreImplied bool
	// fields are what the clauses name.
	fields []string
}

func newRowFormat(c *pipeline.Call, calendar *timespec.Calendar, records nameList, timed bool) rowFormat {
	named := c.ClauseNames()
	return rowFormat{
		zone: calendar.ResultZone(), timed: timed, several: records.Several(), needsTime: c.MakesTable() || named.Has("at"),
		fields: slices.Concat(named.Where, named.Sort, named.Select),
	}
}

// namesOwnField reports whether the clauses name a field of a value directly, and not through the row's member value.
func (f rowFormat) namesOwnField(has func(name string) bool) bool {
	if slices.Contains(f.fields, "value") {
		// Whoever did not ask for times means a record's own field of that name, as on rows without times.
		return f.timesAreImplied && has("value")
	}
	return slices.ContainsFunc(f.fields, has)
}

// row returns the sample's value, with as much around it as is needed to tell it from the others.
func (f rowFormat) row(e sample.Event) json.RawMessage {
	hasLabel := f.several || e.Instance != ""
	if !hasLabel && !f.timed && !f.needsTime {
		return e.Data
	}
	row := fmt.Appendf(nil, `{"at":"%s",`, timespec.Format(e.At, f.zone))
	if e.Instance != "" {
		row = fmt.Appendf(row, `"instance":%s,`, rawjson.Quote(e.Instance))
	}
	if f.several {
		row = fmt.Appendf(row, `"record_key":%s,`, rawjson.Quote(e.Key))
	}
	has := func(name string) bool { return gjson.GetBytes(e.Data, gjson.Escape(name)).Exists() }
	// A later step tells records and sites apart, and the time from a field called at, only if the value is wrapped.
	isWrapped := hasLabel || f.timed && (has("at") || !f.namesOwnField(has))
	if isWrapped || !bytes.HasPrefix(e.Data, []byte(`{"`)) {
		return fmt.Appendf(row, `"value":%s}`, e.Data)
	}
	// The time stands beside the fields, so that their columns, where and select keep their names.
	if has("at") {
		row = bytes.Replace(row, []byte(`"at"`), []byte(`"stored_at"`), 1)
	}
	return append(row, e.Data[1:]...)
}
