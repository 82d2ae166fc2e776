package health

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/rows"
)

// Reading is the latest number in a field that an expectation names. true counts as 1, and false as 0.
type Reading struct {
	RecordKey, Field string
	Value            float64
	// At is when the value was received.
	At time.Time
}

// Readings returns the numeric fields that the expectations name, as last seen.
func (t *Timeline) Readings() (readings []Reading) {
	for _, r := range t.judge.records {
		value := gjson.ParseBytes(r.value)
		for _, name := range r.namedFields() {
			path, err := rows.ParseField(name)
			if err != nil {
				continue
			}
			field, _ := path.InRow(value) // a failure leaves no field
			if field.Type == gjson.Number || field.IsBool() {
				readings = append(readings, Reading{RecordKey: r.key, Field: name, Value: field.Float(), At: r.valueAt})
			}
		}
	}
	return readings
}

// namedFields returns the fields in the record's expectations, once each.
func (r *recordEvidence) namedFields() (names []string) {
	for _, c := range r.conditions {
		names = append(names, c.fields...)
	}
	for _, f := range r.varies {
		names = append(names, f.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Records returns the latest listing.
func (t *Timeline) Records() []aimx.Record { return t.judge.latest.Records }
