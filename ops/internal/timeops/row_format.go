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
	// fields are what the clauses name. It is nil if they reach a value's fields through the member value.
	fields []string
}

func newRowFormat(c *pipeline.Call, calendar *timespec.Calendar, records nameList, timed bool) rowFormat {
	named := c.ClauseNames()
	f := rowFormat{zone: calendar.ResultZone(), timed: timed, several: records.Several(), needsTime: c.MakesTable() || named.Has("at")}
	if !named.Has("value") {
		f.fields = slices.Concat(named.Where, named.Sort, named.Select)
	}
	return f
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
	isWrapped := hasLabel || f.timed && (has("at") || !slices.ContainsFunc(f.fields, has))
	if isWrapped || !bytes.HasPrefix(e.Data, []byte(`{"`)) {
		return fmt.Appendf(row, `"value":%s}`, e.Data)
	}
	// The time stands beside the fields, so that their columns, where and select keep their names.
	if has("at") {
		row = bytes.Replace(row, []byte(`"at"`), []byte(`"stored_at"`), 1)
	}
	return append(row, e.Data[1:]...)
}
