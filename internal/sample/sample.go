// Package sample holds the types in which a record's values over time travel. Every source gives
// them, and everything that sums up, judges or records values takes them.
package sample

import (
	"encoding/json"
	"time"
)

// An Event is a value of one record at a time, or a time in which values are missing.
type Event struct {
	At time.Time
	// Instance is the name of the fleet's member, and is empty if only one instance is read.
	Instance string
	// Key is the record's key. It is empty on a gap that concerns every record of the instance.
	Key string
	// Data is the value as JSON. It is nil if Gap is set.
	Data json.RawMessage
	Gap  *Gap
}

// A Gap is a time in which values are missing, or may be.
type Gap struct {
	// To is zero while the gap lasts.
	From, To time.Time
	// Lost is how many values are missing. It is zero if the number is unknown.
	Lost  uint64
	Cause string
}

// A Query asks for the events of some records within a span.
type Query struct {
	// Keys holds keys or patterns.
	Keys []string
	// A To in the future waits for values.
	From, To time.Time
}
