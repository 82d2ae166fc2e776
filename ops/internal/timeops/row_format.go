package timeops

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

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
	// inTable is set if the rows are for a table, in which each needs its time.
	inTable bool
}

func newRowFormat(c *pipeline.Call, calendar *timespec.Calendar, records nameList, timed bool) rowFormat {
	return rowFormat{zone: calendar.ResultZone(), timed: timed, several: records.Several(), inTable: c.MakesTable()}
}

// row returns the sample's value, with as much around it as is needed to tell it from the others.
func (f rowFormat) row(e sample.Event) json.RawMessage {
	isWrapped := f.timed || f.several || e.Instance != ""
	if !isWrapped && !f.inTable {
		return e.Data
	}
	row := fmt.Appendf(nil, `{"at":"%s",`, timespec.Format(e.At, f.zone))
	if hasFields := bytes.HasPrefix(e.Data, []byte(`{"`)); hasFields && !isWrapped {
		// The time stands beside the fields, so that their columns, where and select keep their names.
		return append(row, e.Data[1:]...)
	}
	if e.Instance != "" {
		row = fmt.Appendf(row, `"instance":%s,`, rawjson.Quote(e.Instance))
	}
	if f.several {
		row = fmt.Appendf(row, `"record_key":%s,`, rawjson.Quote(e.Key))
	}
	return fmt.Appendf(row, `"value":%s}`, e.Data)
}
