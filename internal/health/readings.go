package health

import (
	"slices"
	"strings"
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

// namedFields returns the fields in the record's expectations, without the key by which one may name the record.
func (r *recordEvidence) namedFields() (names []string) {
	for _, rule := range r.rules {
		paths := rule.Varies
		if !rule.Holds.IsZero() {
			paths = slices.Concat(rule.Holds.Fields(), paths)
		}
		for _, path := range paths {
			name := strings.TrimPrefix(path.Field(), r.key+".")
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Records returns the latest listing.
func (t *Timeline) Records() []aimx.Record { return t.judge.latest.Records }
